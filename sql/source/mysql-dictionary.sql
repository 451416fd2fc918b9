-- One row for each column of each table, in the current database or else in all. It serves MySQL and MariaDB.
-- Generated and invisible columns are included, as the log carries them.
SELECT '' AS container_name,
       c.table_schema AS schema_name,
       c.table_name AS table_name,
       c.column_name AS column_name,
       c.column_type AS data_type,
       k.seq_in_index AS key_position,
       -- An index of a prefix, a hash or a descending column does not give the rows in the order of their keys.
       CASE WHEN k.sub_part IS NULL AND k.collation = 'A' THEN 'ascending' ELSE '' END AS key_order,
       -- Debezium sends this in place of a zero date.
       CASE WHEN c.data_type IN ('date', 'datetime', 'timestamp') AND c.is_nullable = 'NO'
         THEN COALESCE(c.column_default, 'none') ELSE '' END AS date_default
FROM information_schema.columns c
-- With LIMIT, each list is made once and gets an index. Names are also compared as bytes, since their letter case counts.
JOIN (SELECT table_schema, table_name
      FROM information_schema.tables
      WHERE table_type = 'BASE TABLE' AND (DATABASE() IS NULL OR table_schema = DATABASE())
      LIMIT 18446744073709551615) t
  ON t.table_schema = c.table_schema AND t.table_name = c.table_name
  AND HEX(t.table_schema) = HEX(c.table_schema) AND HEX(t.table_name) = HEX(c.table_name)
LEFT JOIN (SELECT table_schema, table_name, column_name, seq_in_index, sub_part, collation
           FROM information_schema.statistics
           WHERE index_name = 'PRIMARY' AND (DATABASE() IS NULL OR table_schema = DATABASE())
           LIMIT 18446744073709551615) k
  ON k.table_schema = c.table_schema AND k.table_name = c.table_name AND HEX(k.column_name) = HEX(c.column_name)
  AND HEX(k.table_schema) = HEX(c.table_schema) AND HEX(k.table_name) = HEX(c.table_name)
WHERE c.table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')
  AND (DATABASE() IS NULL OR HEX(c.table_schema) = HEX(DATABASE()))
ORDER BY c.table_schema, c.table_name, c.ordinal_position
