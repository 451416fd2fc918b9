SET spark.sql.session.timeZone;

DESCRIBE HISTORY `spark_catalog`.`shop`.`item` LIMIT 1;

DESCRIBE DETAIL `spark_catalog`.`shop`.`item`;

CREATE TABLE `spark_catalog`.`shop`.`_stage_TIME_ID` (c0 bigint, deleted boolean, absent string)
USING avro LOCATION 'file:///my stage \\[é\\] \\{1\\} 50%20 #\'$/rows/ID';

SELECT count(*) FROM `spark_catalog`.`shop`.`_stage_TIME_ID`;

SET spark.databricks.delta.write.txnAppId = `test`;

SET spark.databricks.delta.write.txnVersion = `2`;

SET spark.databricks.delta.commitInfo.userMetadata = `stagemerge txnAppId=test txnVersion=2`;

MERGE INTO `spark_catalog`.`shop`.`item` AS t
USING (SELECT * FROM `spark_catalog`.`shop`.`_stage_TIME_ID` WHERE deleted IN (false, true)) AS s
ON t.`id` = s.c0
WHEN MATCHED AND s.deleted THEN DELETE
WHEN MATCHED THEN UPDATE SET
  t.`id` = s.c0
WHEN NOT MATCHED AND NOT s.deleted THEN INSERT (t.`id`)
  VALUES (s.c0)
WHEN NOT MATCHED BY SOURCE AND NOT (t.`gone` <=> true) THEN UPDATE SET t.`gone` = true;

RESET spark.databricks.delta.write.txnAppId;

RESET spark.databricks.delta.write.txnVersion;

RESET spark.databricks.delta.commitInfo.userMetadata;

DROP TABLE IF EXISTS `spark_catalog`.`shop`.`_stage_TIME_ID`;

DESCRIBE HISTORY `spark_catalog`.`shop`.`item` LIMIT 1;

DESCRIBE DETAIL `spark_catalog`.`shop`.`item`;
