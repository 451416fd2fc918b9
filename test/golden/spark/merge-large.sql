SET spark.sql.session.timeZone;

DESCRIBE DETAIL `spark_catalog`.`shop`.`item_large`;

DESCRIBE HISTORY `spark_catalog`.`shop`.`item_large` LIMIT 1;

DESCRIBE TABLE `spark_catalog`.`shop`.`item_large`;

SET spark.sql.session.timeZone;

SET spark.databricks.delta.snapshotPartitions = `1`;

SET spark.sql.adaptive.enabled = `false`;

SET spark.sql.shuffle.partitions = `1`;

SET spark.sql.autoBroadcastJoinThreshold = `1000`;

CREATE OR REPLACE TEMPORARY VIEW _stage_rows (c0 bigint, c1 string, deleted boolean, absent string)
USING parquet OPTIONS (path 'file:///my stage \\[é\\] \\{1\\} 50%20 #\'$/rows/ID');

SELECT count(*) FROM _stage_rows;

SET spark.databricks.delta.write.txnAppId = `test`;

SET spark.databricks.delta.write.txnVersion = `1`;

SET spark.databricks.delta.commitInfo.userMetadata = `stagemerge txnAppId=test txnVersion=1`;

MERGE INTO `spark_catalog`.`shop`.`item_large` AS t
USING (SELECT * FROM _stage_rows WHERE deleted IN (false, true)) AS s
ON t.`id` = s.c0
WHEN MATCHED AND s.deleted THEN DELETE
WHEN MATCHED THEN UPDATE SET
  t.`id` = s.c0,
  t.`name` = s.c1
WHEN NOT MATCHED AND NOT s.deleted THEN INSERT (t.`id`, t.`name`)
  VALUES (s.c0, s.c1);

RESET spark.databricks.delta.write.txnAppId;

RESET spark.databricks.delta.write.txnVersion;

RESET spark.databricks.delta.commitInfo.userMetadata;

SET spark.databricks.delta.lastCommitVersionInSession;
