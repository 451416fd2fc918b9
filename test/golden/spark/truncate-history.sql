SET spark.sql.session.timeZone;

SET spark.databricks.delta.write.txnAppId = `test`;

SET spark.databricks.delta.write.txnVersion = `3`;

SET spark.databricks.delta.commitInfo.userMetadata = `stagemerge txnAppId=test txnVersion=3`;

MERGE INTO `spark_catalog`.`shop`.`item` AS t
USING (SELECT * FROM (SELECT CAST(NULL AS bigint) AS c0, CAST(NULL AS string) AS c1, CAST(NULL AS decimal(12,2)) AS c2, CAST(NULL AS boolean) AS deleted, CAST(NULL AS string) AS absent WHERE false) WHERE deleted IN (false, true)) AS s
ON false
WHEN NOT MATCHED BY SOURCE AND (t.`until` IS NULL OR t.`until` IN (NULL)) THEN UPDATE SET t.`until` = CAST('2026-03-01T09:15:02.000000Z' AS timestamp);

RESET spark.databricks.delta.write.txnAppId;

RESET spark.databricks.delta.write.txnVersion;

RESET spark.databricks.delta.commitInfo.userMetadata;

SET spark.databricks.delta.lastCommitVersionInSession;

DESCRIBE HISTORY `spark_catalog`.`shop`.`item` LIMIT 1;

DESCRIBE DETAIL `spark_catalog`.`shop`.`item`;
