SET spark.sql.session.timeZone;

DESCRIBE HISTORY `spark_catalog`.`shop`.`item` LIMIT 1;

DESCRIBE DETAIL `spark_catalog`.`shop`.`item`;

DESCRIBE TABLE `spark_catalog`.`shop`.`item`;

DESCRIBE DETAIL `spark_catalog`.`shop`.`item`;

SHOW TBLPROPERTIES `spark_catalog`.`shop`.`item`;

CREATE OR REPLACE TEMPORARY VIEW _rewritten_rows (
  `key`,
  `price`,
  `name`
) AS SELECT
  t.`id`,
  regexp_replace(CAST(t.`price` AS string), '[.]?0+$', ''),
  'new'
FROM `spark_catalog`.`shop`.`item` AS t;

EXPLAIN CREATE OR REPLACE TABLE `spark_catalog`.`shop`.`item` USING delta
TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')
AS SELECT * FROM _rewritten_rows;

SET spark.databricks.delta.write.txnAppId = `test`;

SET spark.databricks.delta.write.txnVersion = `5`;

SET spark.databricks.delta.commitInfo.userMetadata = `stagemerge txnAppId=test txnVersion=5`;

CREATE OR REPLACE TABLE `spark_catalog`.`shop`.`item` USING delta
TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')
AS SELECT * FROM _rewritten_rows;

RESET spark.databricks.delta.write.txnAppId;

RESET spark.databricks.delta.write.txnVersion;

RESET spark.databricks.delta.commitInfo.userMetadata;

DESCRIBE HISTORY `spark_catalog`.`shop`.`item` LIMIT 1;

DESCRIBE DETAIL `spark_catalog`.`shop`.`item`;

SHOW TBLPROPERTIES `spark_catalog`.`shop`.`item`;
