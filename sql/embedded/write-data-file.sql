-- Small row groups keep the memory low.
-- Without Spark's footer key, Spark refuses dates before 1582, not knowing which calendar they are in.
COPY (SELECT {{columns}} FROM ({{rows}}) AS source) TO {{path}} (
  FORMAT parquet,
  COMPRESSION snappy,
  ROW_GROUP_SIZE 51200,
  DICTIONARY_SIZE_LIMIT 2048,
  WRITE_BLOOM_FILTER false,
  KV_METADATA {'org.apache.spark.version': '3.5.0'},
  {{options}}
  RETURN_STATS
)
