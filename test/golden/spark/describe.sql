SET spark.sql.session.timeZone;

DESCRIBE DETAIL `spark_catalog`.`shop`.`item`;

DESCRIBE HISTORY `spark_catalog`.`shop`.`item` LIMIT 1;

DESCRIBE TABLE `spark_catalog`.`shop`.`item`;
