SET spark.sql.session.timeZone;

CREATE SCHEMA IF NOT EXISTS `spark_catalog`.`shop`;

CREATE TABLE IF NOT EXISTS `spark_catalog`.`shop`.`item_avro` (
  `id` bigint
) USING avro OPTIONS (recursiveFileLookup 'true') LOCATION 'file:///my stage \\[é\\] \\{1\\} 50%20 #\'$/landing/item';

DESCRIBE TABLE EXTENDED `spark_catalog`.`shop`.`item_avro`;

DESCRIBE TABLE `spark_catalog`.`shop`.`item_avro`;

SET spark.sql.session.timeZone;

CREATE SCHEMA IF NOT EXISTS `spark_catalog`.`shop`;

CREATE TABLE IF NOT EXISTS `spark_catalog`.`shop`.`item_avro` (
  `id` bigint,
  `name` string
) USING avro OPTIONS (recursiveFileLookup 'true') LOCATION 'file:///my stage \\[é\\] \\{1\\} 50%20 #\'$/landing/item';

DESCRIBE TABLE EXTENDED `spark_catalog`.`shop`.`item_avro`;

DESCRIBE TABLE `spark_catalog`.`shop`.`item_avro`;

DROP TABLE IF EXISTS `spark_catalog`.`shop`.`item_avro`;

CREATE TABLE IF NOT EXISTS `spark_catalog`.`shop`.`item_avro` (
  `id` bigint,
  `name` string
) USING avro OPTIONS (recursiveFileLookup 'true') LOCATION 'file:///my stage \\[é\\] \\{1\\} 50%20 #\'$/landing/item';

SET spark.sql.session.timeZone;

CREATE SCHEMA IF NOT EXISTS `spark_catalog`.`shop`;

CREATE TABLE IF NOT EXISTS `spark_catalog`.`shop`.`item_parquet` (
  `id` bigint
) USING parquet OPTIONS (recursiveFileLookup 'true') LOCATION 'file:///my stage \\[é\\] \\{1\\} 50%20 #\'$/landing/item';

DESCRIBE TABLE EXTENDED `spark_catalog`.`shop`.`item_parquet`;

DESCRIBE TABLE `spark_catalog`.`shop`.`item_parquet`;

SET spark.sql.session.timeZone;

CREATE SCHEMA IF NOT EXISTS `spark_catalog`.`shop`;

CREATE TABLE IF NOT EXISTS `spark_catalog`.`shop`.`item_parquet` (
  `id` bigint,
  `name` string
) USING parquet OPTIONS (recursiveFileLookup 'true') LOCATION 'file:///my stage \\[é\\] \\{1\\} 50%20 #\'$/landing/item';

DESCRIBE TABLE EXTENDED `spark_catalog`.`shop`.`item_parquet`;

DESCRIBE TABLE `spark_catalog`.`shop`.`item_parquet`;

ALTER TABLE `spark_catalog`.`shop`.`item_parquet` ADD COLUMNS (
  `name` string
);
