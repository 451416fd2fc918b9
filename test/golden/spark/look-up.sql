SET spark.sql.session.timeZone;

RESET spark.databricks.delta.snapshotPartitions;

RESET spark.sql.adaptive.enabled;

RESET spark.sql.shuffle.partitions;

RESET spark.databricks.delta.merge.deletionVectors.persistent;

RESET spark.sql.codegen.factoryMode;

RESET spark.sql.subexpressionElimination.enabled;

CREATE OR REPLACE TEMPORARY VIEW _stage_rows (c0 bigint)
USING parquet OPTIONS (path 'file:///my stage \\[é\\] \\{1\\} 50%20 #\'$/rows/ID');

SELECT count(*) FROM _stage_rows;

SELECT t.`name`, t.`price`
FROM `spark_catalog`.`shop`.`item` VERSION AS OF 2 AS t
LEFT SEMI JOIN _stage_rows AS s
ON t.`id` = s.c0;
