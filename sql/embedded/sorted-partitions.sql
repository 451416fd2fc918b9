SELECT to_json(texts)::VARCHAR AS texts, min(rowid) AS first, count(*) AS count
FROM {{sorted}} AS source
GROUP BY source.texts
