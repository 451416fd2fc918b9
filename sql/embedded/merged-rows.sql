-- The rows of some data files after any merge. `change.deleted` is NULL where no change matches.
SELECT {{columns}}
FROM ({{old}}) AS old
LEFT JOIN (
  FROM {{changes}} AS change SEMI JOIN (FROM {{matches}} WHERE file IN ({{files}})) AS old ON {{sameKey}}
) AS change ON {{sameKey}}
WHERE NOT coalesce(change.deleted, {{dropOthers}})
