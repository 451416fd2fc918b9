-- The new values of the updated rows of some data files, after a merge that needs none of their old values.
SELECT {{columns}}
FROM {{changes}} AS change
JOIN (FROM {{matches}} WHERE file IN ({{files}}) AND NOT deleted) AS old ON {{sameKey}}
