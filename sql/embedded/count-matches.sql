SELECT file, count(*) FILTER (NOT deleted) AS updated, count(*) FILTER (deleted) AS deleted
FROM {{matches}}
GROUP BY file
