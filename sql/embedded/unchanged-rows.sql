-- The rows of some data files that no change matches.
SELECT {{columns}}
FROM ({{old}}) AS old
ANTI JOIN (FROM {{matches}} WHERE file IN ({{files}})) AS change ON {{sameKey}}
