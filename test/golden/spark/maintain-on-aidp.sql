SET spark.sql.session.timeZone;

SHOW TABLES IN `spark_catalog`.`shop` LIKE '_stage_*';

DESCRIBE DETAIL `spark_catalog`.`shop`.`item`;

SET spark.databricks.delta.optimize.minFileSize = `33554432`;

SET spark.databricks.delta.optimize.maxFileSize = `134217728`;

OPTIMIZE `spark_catalog`.`shop`.`item`;

RESET spark.databricks.delta.optimize.minFileSize;

RESET spark.databricks.delta.optimize.maxFileSize;

SHOW TBLPROPERTIES `spark_catalog`.`shop`.`item`;

SELECT current_timestamp() - CAST('interval N days' AS INTERVAL) <= CAST('2020-01-02T00:00:00.000000Z' AS timestamp);

SELECT current_timestamp() - CAST('interval N days' AS INTERVAL) <= CAST('2020-01-02T00:00:00.000000Z' AS timestamp);

SET spark.sql.sources.parallelPartitionDiscovery.parallelism = `32`;

VACUUM `spark_catalog`.`shop`.`item`;

RESET spark.sql.sources.parallelPartitionDiscovery.parallelism;
