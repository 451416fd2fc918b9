-- One row for each column of each table that the user may read. Virtual columns are left out, as the log does not carry them.
SELECT SYS_CONTEXT('USERENV', 'CON_NAME') AS container_name,
       c.owner AS schema_name,
       c.table_name,
       c.column_name,
       CASE
         WHEN c.data_type = 'NUMBER' AND c.data_scale IS NOT NULL
           THEN 'NUMBER(' || NVL(c.data_precision, 38) || ',' || c.data_scale || ')'
         ELSE c.data_type
       END AS data_type,
       kc.position AS key_position
FROM all_tab_cols c
JOIN all_tables t ON t.owner = c.owner AND t.table_name = c.table_name
JOIN all_users u ON u.username = c.owner
LEFT JOIN all_constraints k
  ON k.owner = c.owner AND k.table_name = c.table_name AND k.constraint_type = 'P'
  AND k.status = 'ENABLED' AND k.validated = 'VALIDATED'
LEFT JOIN all_cons_columns kc
  ON kc.owner = k.owner AND kc.constraint_name = k.constraint_name AND kc.column_name = c.column_name
WHERE u.oracle_maintained = 'N' AND c.user_generated = 'YES' AND (c.virtual_column = 'NO' OR c.data_type = 'XMLTYPE')
  AND t.temporary = 'N' AND t.nested = 'NO' AND t.secondary = 'N' AND t.dropped = 'NO'
ORDER BY c.owner, c.table_name, c.internal_column_id
