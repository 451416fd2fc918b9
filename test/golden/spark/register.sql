SET spark.sql.variable.substitute = `false`;

SET spark.sql.session.timeZone = `UTC`;

SET spark.sql.datetime.java8API.enabled = `true`;

SET spark.sql.parquet.datetimeRebaseModeInRead = `CORRECTED`;

SET spark.sql.parquet.int96RebaseModeInRead = `CORRECTED`;

SET spark.sql.parquet.datetimeRebaseModeInWrite = `CORRECTED`;

SET spark.sql.avro.datetimeRebaseModeInRead = `CORRECTED`;

SET spark.sql.parquet.outputTimestampType = `TIMESTAMP_MICROS`;

DESCRIBE QUERY DESCRIBE TABLE EXTENDED `spark_catalog`.`shop`.`item_named`;

DESCRIBE TABLE EXTENDED `spark_catalog`.`shop`.`item_named`;

SET spark.sql.variable.substitute = `false`;

SET spark.sql.session.timeZone = `UTC`;

SET spark.sql.datetime.java8API.enabled = `true`;

SET spark.sql.parquet.datetimeRebaseModeInRead = `CORRECTED`;

SET spark.sql.parquet.int96RebaseModeInRead = `CORRECTED`;

SET spark.sql.parquet.datetimeRebaseModeInWrite = `CORRECTED`;

SET spark.sql.avro.datetimeRebaseModeInRead = `CORRECTED`;

SET spark.sql.parquet.outputTimestampType = `TIMESTAMP_MICROS`;

DESCRIBE QUERY CREATE SCHEMA IF NOT EXISTS `spark_catalog`.`shop`;

CREATE SCHEMA IF NOT EXISTS `spark_catalog`.`shop`;

SET spark.sql.variable.substitute = `false`;

SET spark.sql.session.timeZone = `UTC`;

SET spark.sql.datetime.java8API.enabled = `true`;

SET spark.sql.parquet.datetimeRebaseModeInRead = `CORRECTED`;

SET spark.sql.parquet.int96RebaseModeInRead = `CORRECTED`;

SET spark.sql.parquet.datetimeRebaseModeInWrite = `CORRECTED`;

SET spark.sql.avro.datetimeRebaseModeInRead = `CORRECTED`;

SET spark.sql.parquet.outputTimestampType = `TIMESTAMP_MICROS`;

DESCRIBE QUERY CREATE TABLE IF NOT EXISTS `spark_catalog`.`shop`.`item_named` USING delta LOCATION 'file:///my stage';

CREATE TABLE IF NOT EXISTS `spark_catalog`.`shop`.`item_named` USING delta LOCATION 'file:///my stage';

SET spark.sql.session.timeZone;

DESCRIBE DETAIL `spark_catalog`.`shop`.`item_named`;

DESCRIBE HISTORY `spark_catalog`.`shop`.`item_named` LIMIT 1;

DESCRIBE TABLE `spark_catalog`.`shop`.`item_named`;
