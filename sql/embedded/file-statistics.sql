-- What a file's footer says of each column. Bounds count only if every row group that has a value has them.
SELECT
  bool_and(stats_null_count = num_values OR (stats_min_value IS NOT NULL AND stats_max_value IS NOT NULL)) AS is_bounded,
  CASE column_id {{lowest}} END AS min,
  CASE column_id {{highest}} END AS max,
  sum(stats_null_count)::VARCHAR AS null_count,
  sum(total_uncompressed_size)::BIGINT AS bytes
FROM parquet_metadata({{path}})
GROUP BY column_id
ORDER BY column_id
