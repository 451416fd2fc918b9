SET spark.sql.session.timeZone;

DESCRIBE DETAIL `spark_catalog`.`shop`.`item`;

SET spark.databricks.delta.optimize.minFileSize = `33554432`;

SET spark.databricks.delta.optimize.maxFileSize = `134217728`;

OPTIMIZE `spark_catalog`.`shop`.`item`;

RESET spark.databricks.delta.optimize.minFileSize;

RESET spark.databricks.delta.optimize.maxFileSize;

SHOW TBLPROPERTIES `spark_catalog`.`shop`.`item`;

SELECT current_timestamp() - CAST('interval 7 days' AS INTERVAL) <= CAST('2020-01-01T00:00:00.000000Z' AS timestamp);

ALTER TABLE `spark_catalog`.`shop`.`item` SET TBLPROPERTIES ('delta.deletedFileRetentionDuration' = 'interval N days');

SELECT current_timestamp() - CAST('interval 30 days' AS INTERVAL) <= CAST('2020-01-01T00:00:00.000000Z' AS timestamp);

ALTER TABLE `spark_catalog`.`shop`.`item` SET TBLPROPERTIES ('delta.logRetentionDuration' = 'interval N days');
