-- As JSON, the numbers reach JavaScript faster than as a list.
SELECT file, to_json(list(file_row))::VARCHAR AS rows
FROM {{matches}}
GROUP BY file
