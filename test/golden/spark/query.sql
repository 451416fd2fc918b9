SET spark.sql.variable.substitute = `false`;

SET spark.sql.session.timeZone = `UTC`;

SET spark.sql.datetime.java8API.enabled = `true`;

SET spark.sql.parquet.datetimeRebaseModeInRead = `CORRECTED`;

SET spark.sql.parquet.int96RebaseModeInRead = `CORRECTED`;

SET spark.sql.parquet.datetimeRebaseModeInWrite = `CORRECTED`;

SET spark.sql.avro.datetimeRebaseModeInRead = `CORRECTED`;

SET spark.sql.parquet.outputTimestampType = `TIMESTAMP_MICROS`;

DESCRIBE QUERY SELECT key, array(name) FROM spark_catalog.shop.item;

SELECT c0, to_json(c1, map('ignoreNullFields', 'false', 'timestampFormat', "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX")) FROM (
SELECT key, array(name) FROM spark_catalog.shop.item
) AS q (c0, c1);
