-- As JSON, the numbers reach JavaScript several times faster than as a list.
SELECT file, to_json(list(file_row))::VARCHAR AS rows
FROM {{matches}}
WHERE file IN ({{files}})
GROUP BY file
