-- Spark 2, and later ones in LEGACY rebase mode, write early dates in the Julian calendar.
SELECT DISTINCT file_name AS file
FROM parquet_kv_metadata([{{paths}}])
WHERE key IN ('org.apache.spark.legacyDateTime', 'org.apache.spark.legacyINT96')
  OR (key = 'org.apache.spark.version' AND value < '3')
