SET spark.sql.session.timeZone;

DESCRIBE HISTORY `spark_catalog`.`shop`.`item` LIMIT 1;

SET spark.databricks.delta.write.txnAppId = `test`;

SET spark.databricks.delta.write.txnVersion = `4`;

SET spark.databricks.delta.commitInfo.userMetadata = `stagemerge txnAppId=test txnVersion=4`;

MERGE INTO `spark_catalog`.`shop`.`item` AS t
USING (SELECT * FROM (SELECT CAST(NULL AS bigint) AS c0, CAST(NULL AS string) AS c1, CAST(NULL AS decimal(12,2)) AS c2, CAST(NULL AS boolean) AS deleted, CAST(NULL AS string) AS absent WHERE false) WHERE deleted IN (false, true)) AS s
ON false
WHEN NOT MATCHED BY SOURCE THEN DELETE;

RESET spark.databricks.delta.write.txnAppId;

RESET spark.databricks.delta.write.txnVersion;

RESET spark.databricks.delta.commitInfo.userMetadata;

SET spark.databricks.delta.lastCommitVersionInSession;

DESCRIBE HISTORY `spark_catalog`.`shop`.`item` LIMIT 1;

DESCRIBE DETAIL `spark_catalog`.`shop`.`item`;
