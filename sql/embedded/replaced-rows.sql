-- The rows of some data files after a merge that needs no value of a changed row.
SELECT {{columns}}
FROM ({{old}}) AS old
ANTI JOIN (FROM {{matches}} WHERE file IN ({{files}})) AS change ON {{sameKey}}
UNION ALL
SELECT {{changedColumns}}
FROM {{changes}} AS change
JOIN (FROM {{matches}} WHERE file IN ({{files}}) AND NOT deleted) AS old ON {{sameKey}}
