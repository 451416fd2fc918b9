SET stagemerge.probe = `visible`;

SET stagemerge.probe;

SET stagemerge.probe;

RESET stagemerge.probe;

SET stagemerge.probe;

SET spark.sql.variable.substitute = `false`;

SET spark.sql.session.timeZone = `UTC`;

SET spark.sql.datetime.java8API.enabled = `true`;

SET spark.sql.parquet.datetimeRebaseModeInRead = `CORRECTED`;

SET spark.sql.parquet.int96RebaseModeInRead = `CORRECTED`;

SET spark.sql.parquet.datetimeRebaseModeInWrite = `CORRECTED`;

SET spark.sql.avro.datetimeRebaseModeInRead = `CORRECTED`;

SET spark.sql.parquet.outputTimestampType = `TIMESTAMP_MICROS`;

SET spark.sql.ansi.enabled = `true`;

SET spark.sql.parser.escapedStringLiterals = `false`;

SET spark.sql.files.ignoreMissingFiles = `false`;

SET spark.sql.files.ignoreCorruptFiles = `false`;

SET spark.databricks.delta.merge.materializeSource = `none`;

SET spark.sql.optimizer.runtime.bloomFilter.applicationSideScanSizeThreshold = `0`;

SET spark.sql.optimizer.runtime.bloomFilter.creationSideThreshold = `256m`;

SET spark.databricks.delta.merge.failIfSourceChanged = `false`;

SET spark.databricks.delta.skipRecordingEmptyCommits = `false`;

SET spark.sql.analyzer.failAmbiguousSelfJoin = `false`;

SET spark.sql.constraintPropagation.enabled = `false`;

DESCRIBE DETAIL `spark_catalog`.`shop`.`item`;

CREATE SCHEMA IF NOT EXISTS `spark_catalog`.`shop`;

CREATE TABLE IF NOT EXISTS `spark_catalog`.`shop`.`item` (
  `id` bigint,
  `name` string,
  `price` decimal(12,2)
) USING delta TBLPROPERTIES ('delta.enableDeletionVectors' = 'true');
