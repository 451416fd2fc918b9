SET spark.sql.session.timeZone;

SELECT 1 FROM `spark_catalog`.`shop`.`item` LIMIT 1;

SET spark.sql.session.timeZone;

DESCRIBE HISTORY `spark_catalog`.`shop`.`item` LIMIT 16;

SET spark.sql.session.timeZone;

SELECT max(file) FROM (SELECT input_file_name() AS file FROM `spark_catalog`.`shop`.`item`);
