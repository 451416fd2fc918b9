SHOW TABLES IN {{schema}} LIKE '_stage_*'
