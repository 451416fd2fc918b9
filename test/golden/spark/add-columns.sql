SET spark.sql.session.timeZone;

DESCRIBE TABLE `spark_catalog`.`shop`.`item`;

ALTER TABLE `spark_catalog`.`shop`.`item` ADD COLUMNS (
  `gone` boolean,
  `until` timestamp
);
