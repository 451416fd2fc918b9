-- One JSON object for each table. Its parts are what holds its rows: the table itself, or its partitions.
-- Generated columns are left out, as the log does not carry them.
WITH RECURSIVE tables AS (
  SELECT c.oid, c.relkind, c.relowner, n.nspname, c.relname
  FROM pg_class c
  JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND c.relpersistence = 'p'
    AND n.nspname NOT IN ('pg_catalog', 'information_schema')
    AND EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = '')
    -- A copy that is kept in this database would feed itself.
    AND NOT starts_with(coalesce(obj_description(c.oid, 'pg_class'), ''), 'stagemerge copy:')
    -- A hosted service keeps an extension's tables, such as spatial_ref_sys, under a role that no user can have.
    AND (pg_has_role(c.relowner, 'USAGE')
      OR NOT EXISTS (SELECT FROM pg_depend d WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e'))
),
-- pg_partition_tree would lock each partition, and could bring the source's own DDL into a deadlock.
tree AS (
  SELECT oid AS root, oid, relkind, '' AS attachment FROM tables
  UNION ALL
  SELECT tree.root, c.oid, c.relkind, tree.attachment || h.xmin::text || '.'
  FROM tree
  JOIN pg_inherits h ON h.inhparent = tree.oid AND tree.relkind = 'p'
  JOIN pg_class c ON c.oid = h.inhrelid
),
leaves AS (
  SELECT root, array_agg(oid) AS oids, array_agg(attachment) AS attachments FROM tree WHERE relkind <> 'p' GROUP BY root
)
SELECT json_build_object(
  'oid', t.oid::text,
  'table', json_build_object('container', current_database(), 'schema', t.nspname, 'name', t.relname),
  'isOwned', pg_has_role(t.relowner, 'USAGE'),
  'hasPrimaryKey', EXISTS (SELECT FROM pg_index i WHERE i.indrelid = t.oid AND i.indisprimary AND i.indimmediate),
  'generated', (SELECT json_agg(a.attname ORDER BY a.attnum) FROM pg_attribute a
                WHERE a.attrelid = t.oid AND NOT a.attisdropped AND a.attgenerated <> ''),
  'columns', ARRAY(
    SELECT json_strip_nulls(json_build_object(
      'number', a.attnum,
      'name', a.attname,
      'type', CASE y.typtype
                WHEN 'e' THEN 'text'
                WHEN 'd' THEN format_type(y.typbasetype, y.typtypmod)
                ELSE format_type(a.atttypid, a.atttypmod)
              END,
      'version', a.xmin::text,
      'labels', (SELECT json_agg(e.enumlabel ORDER BY e.oid) FROM pg_enum e
                 WHERE e.enumtypid IN (y.oid, y.typbasetype, y.typelem))))
    FROM pg_attribute a
    JOIN pg_type y ON y.oid = a.atttypid
    WHERE a.attrelid = t.oid AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = ''
    ORDER BY a.attnum),
  -- The log identifies rows by the replica identity's index, or else by a primary key that is not deferrable.
  'key', (
    SELECT (i.indkey::int2[])[0:i.indnkeyatts - 1]
    FROM pg_index i
    WHERE i.indrelid = t.oid AND i.indimmediate AND (i.indisprimary OR i.indisreplident)
    ORDER BY i.indisreplident DESC
    LIMIT 1),
  'parts', ARRAY(
    SELECT json_build_object(
      'oid', p.oid::text,
      'name', format('%I.%I', n.nspname, p.relname),
      'file', p.relfilenode::text,
      'attachment', nullif(leaf.attachment, '') || p.relpersistence::text,
      'isLogged', p.relkind = 'r' AND p.relpersistence = 'p',
      'isSetToFull', p.relreplident = 'f',
      'logsAllColumns', p.relreplident = 'f' AND (
        -- From version 18 on, such a table cannot be updated while its generated columns are not published.
        current_setting('server_version_num')::int < 180000
        OR NOT EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = p.oid AND a.attgenerated <> '' AND NOT a.attisdropped)),
      'identity', ARRAY(
        SELECT a.attname
        FROM pg_index i
        JOIN pg_attribute a ON a.attrelid = p.oid AND a.attnum = ANY ((i.indkey::int2[])[0:i.indnkeyatts - 1])
        WHERE i.indrelid = p.oid AND i.indimmediate AND i.indisvalid
          AND CASE p.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END),
      -- What the rows have in columns that were added with a default, each as an array of one value.
      'fills', (SELECT json_object_agg(a.attname, a.attmissingval::text) FROM pg_attribute a
                WHERE a.attrelid = p.oid AND a.atthasmissing AND NOT a.attisdropped),
      -- PARTITION OF makes inherited columns in the command that makes the system columns. ATTACH alters them later.
      -- SET LOGGED gives a partition another file than its first, which is named by its OID.
      'wasCreatedAsPartition', p.relfilenode = p.oid AND EXISTS (
        SELECT FROM pg_inherits h
        JOIN pg_attribute a ON a.attrelid = h.inhrelid AND a.attnum > 0 AND NOT a.attislocal
        JOIN pg_attribute s ON s.attrelid = h.inhrelid AND s.attnum = -1 AND s.xmin = a.xmin AND s.cmin = a.cmin
        WHERE h.inhrelid = p.oid AND h.inhparent = t.oid))
    FROM unnest(l.oids, l.attachments) AS leaf (oid, attachment)
    JOIN pg_class p ON p.oid = leaf.oid
    JOIN pg_namespace n ON n.oid = p.relnamespace
    ORDER BY p.oid))
FROM tables t
LEFT JOIN leaves l ON l.root = t.oid
ORDER BY t.nspname, t.relname
