SELECT sum(total_uncompressed_size) AS bytes FROM parquet_metadata({{path}})
