-- What a merge does to the rows of some data files, for the change data feed. `change.deleted` is NULL where no change
-- matches. A truncate changes those of these rows that are `affected`.
SELECT {{columns}}, change_type
FROM ({{old}}) AS old
LEFT JOIN (
  FROM {{changes}} AS change SEMI JOIN (FROM {{matches}} WHERE file IN ({{files}})) AS old ON {{sameKey}}
) AS change ON {{sameKey}}
JOIN (VALUES ('delete', true), ('update_preimage', false), ('update_postimage', false)) AS kind (change_type, deletes)
  ON kind.deletes = coalesce(change.deleted, {{dropOthers}})
WHERE change.deleted IS NOT NULL OR ({{affected}})
