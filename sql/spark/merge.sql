-- `deleted` is never NULL. Spark builds a Bloom filter only from a source that has some condition.
MERGE INTO {{table}} AS t
USING (SELECT * FROM {{source}} WHERE deleted IN (false, true)) AS s
ON {{condition}}
{{rows}}
{{others}}
