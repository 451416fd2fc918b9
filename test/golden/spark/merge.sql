SET spark.sql.session.timeZone;

SET spark.databricks.delta.snapshotPartitions = `1`;

SET spark.sql.adaptive.enabled = `false`;

SET spark.sql.shuffle.partitions = `1`;

SET spark.databricks.delta.merge.deletionVectors.persistent = `false`;

SET spark.sql.codegen.factoryMode = `NO_CODEGEN`;

SET spark.sql.subexpressionElimination.enabled = `false`;

DESCRIBE HISTORY `spark_catalog`.`shop`.`item` LIMIT 1;

DESCRIBE HISTORY `spark_catalog`.`shop`.`item` LIMIT 16;

CREATE OR REPLACE TEMPORARY VIEW _stage_rows (c0 bigint, c1 string, c2 decimal(12,2), deleted boolean, absent string)
USING parquet OPTIONS (path 'file:///my stage \\[é\\] \\{1\\} 50%20 #\'$/rows/ID');

SELECT count(*) FROM _stage_rows;

SET spark.databricks.delta.write.txnAppId = `test`;

SET spark.databricks.delta.write.txnVersion = `1`;

SET spark.databricks.delta.commitInfo.userMetadata = `stagemerge txnAppId=test txnVersion=1`;

MERGE INTO `spark_catalog`.`shop`.`item` AS t
USING (SELECT * FROM _stage_rows WHERE deleted IN (false, true)) AS s
ON t.`id` = s.c0
  AND t.`id` BETWEEN CAST('1' AS bigint) AND CAST('2' AS bigint)
  AND t.`name` <=> s.c1
  AND (t.`name` BETWEEN 'it\'s' AND 'it\'s' OR t.`name` IS NULL)
WHEN MATCHED AND s.deleted THEN DELETE
WHEN MATCHED THEN UPDATE SET
  t.`id` = s.c0,
  t.`name` = s.c1,
  t.`price` = if(substr(s.absent, 3, 1) = '1', t.`price`, s.c2)
WHEN NOT MATCHED AND NOT s.deleted THEN INSERT (t.`id`, t.`name`, t.`price`)
  VALUES (s.c0, s.c1, s.c2);

RESET spark.databricks.delta.write.txnAppId;

RESET spark.databricks.delta.write.txnVersion;

RESET spark.databricks.delta.commitInfo.userMetadata;

SET spark.databricks.delta.lastCommitVersionInSession;
