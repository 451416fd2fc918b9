SET spark.sql.session.timeZone;

DESCRIBE DETAIL `spark_catalog`.`shop`.`item`;

SET spark.databricks.delta.optimize.minFileSize = `33554432`;

SET spark.databricks.delta.optimize.maxFileSize = `134217728`;

OPTIMIZE `spark_catalog`.`shop`.`item`;

RESET spark.databricks.delta.optimize.minFileSize;

RESET spark.databricks.delta.optimize.maxFileSize;

SHOW TBLPROPERTIES `spark_catalog`.`shop`.`item`;

SELECT unix_millis(current_timestamp()) - unix_millis(current_timestamp() - CAST('interval 7 days' AS INTERVAL));

DESCRIBE HISTORY `spark_catalog`.`shop`.`item` LIMIT 16;

ALTER TABLE `spark_catalog`.`shop`.`item` SET TBLPROPERTIES ('delta.deletedFileRetentionDuration' = 'interval N days');

SELECT unix_millis(current_timestamp()) - unix_millis(current_timestamp() - CAST('interval 30 days' AS INTERVAL));

ALTER TABLE `spark_catalog`.`shop`.`item` SET TBLPROPERTIES ('delta.logRetentionDuration' = 'interval N days');

SET spark.sql.sources.parallelPartitionDiscovery.parallelism = `32`;

VACUUM `spark_catalog`.`shop`.`item`;

RESET spark.sql.sources.parallelPartitionDiscovery.parallelism;

DESCRIBE HISTORY `spark_catalog`.`shop`.`item` LIMIT 16;
