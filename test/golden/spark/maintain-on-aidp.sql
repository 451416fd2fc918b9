SET spark.sql.session.timeZone;

SHOW TABLES IN `spark_catalog`.`shop` LIKE '_stage_*';

DESCRIBE DETAIL `spark_catalog`.`shop`.`item`;

SET spark.databricks.delta.optimize.minFileSize = `33554432`;

SET spark.databricks.delta.optimize.maxFileSize = `134217728`;

OPTIMIZE `spark_catalog`.`shop`.`item`;

RESET spark.databricks.delta.optimize.minFileSize;

RESET spark.databricks.delta.optimize.maxFileSize;

SHOW TBLPROPERTIES `spark_catalog`.`shop`.`item`;

SELECT unix_millis(current_timestamp()) - unix_millis(current_timestamp() - CAST('interval N days' AS INTERVAL));

SELECT unix_millis(current_timestamp()) - unix_millis(current_timestamp() - CAST('interval N days' AS INTERVAL));

SET spark.sql.sources.parallelPartitionDiscovery.parallelism = `32`;

VACUUM `spark_catalog`.`shop`.`item`;

RESET spark.sql.sources.parallelPartitionDiscovery.parallelism;

DESCRIBE HISTORY `spark_catalog`.`shop`.`item` LIMIT 16;
