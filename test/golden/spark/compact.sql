SET spark.sql.session.timeZone;

DESCRIBE DETAIL `spark_catalog`.`shop`.`item_vectors`;

SET spark.databricks.delta.optimize.minFileSize = `33554432`;

SET spark.databricks.delta.optimize.maxFileSize = `134217728`;

OPTIMIZE `spark_catalog`.`shop`.`item_vectors`;

RESET spark.databricks.delta.optimize.minFileSize;

RESET spark.databricks.delta.optimize.maxFileSize;

SHOW TBLPROPERTIES `spark_catalog`.`shop`.`item_vectors`;

SELECT current_timestamp() - CAST('interval 7 days' AS INTERVAL) <= CAST('2200-01-01T00:00:00.000000Z' AS timestamp);

SELECT current_timestamp() - CAST('interval 30 days' AS INTERVAL) <= CAST('2200-01-01T00:00:00.000000Z' AS timestamp);

SET spark.sql.sources.parallelPartitionDiscovery.parallelism = `32`;

VACUUM `spark_catalog`.`shop`.`item_vectors`;

RESET spark.sql.sources.parallelPartitionDiscovery.parallelism;
