-- Reads columns by name or field id under aliases of ours. A column that a file lacks is NULL.
-- The schema is JSON, since DuckDB is slow to parse hundreds of columns as SQL.
SELECT *, file_index::INTEGER AS file, file_row_number AS file_row FROM read_parquet(
  [{{paths}}],
  schema = from_json({{schema}}, '"MAP({{keyType}}, STRUCT(name VARCHAR, type VARCHAR, default_value VARCHAR))"'),
  hive_partitioning = false
)
