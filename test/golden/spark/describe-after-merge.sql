SET spark.sql.session.timeZone;

DESCRIBE HISTORY `spark_catalog`.`shop`.`item` LIMIT 1;
