-- One JSON value about the table $2 of the schema $1, whether or not they exist.
SELECT json_strip_nulls(json_build_object(
  'version', current_setting('server_version_num')::int,
  'isReadOnly', current_setting('transaction_read_only')::boolean,
  'hasSchema', n.oid IS NOT NULL,
  'hasMarks', EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = $3),
  'mayCreate', coalesce(has_schema_privilege(n.oid, 'CREATE'), has_database_privilege(current_database(), 'CREATE')),
  'mayStage', has_database_privilege(current_database(), 'TEMPORARY'),
  'table', CASE WHEN c.oid IS NOT NULL THEN json_build_object(
    'oid', c.oid,
    'file', c.relfilenode,
    'isTable', c.relkind = 'r' AND NOT c.relispartition AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
    'isLogged', c.relpersistence = 'p',
    'isOwned', pg_has_role(c.relowner, 'USAGE'),
    'isLocked', EXISTS (
      SELECT FROM pg_locks JOIN pg_database d ON d.oid = database
      WHERE relation = c.oid AND mode = 'AccessExclusiveLock' AND datname = current_database()),
    'columns', ARRAY(
      SELECT json_build_object(
        'name', a.attname,
        -- A collation that calls different texts equal makes another type of it.
        'type', format_type(a.atttypid, a.atttypmod) || CASE WHEN NOT o.collisdeterministic THEN ' COLLATE ' || o.collname ELSE '' END)
      FROM pg_attribute a
      LEFT JOIN pg_collation o ON o.oid = a.attcollation
      WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
      ORDER BY a.attnum),
    'key', (
      SELECT json_build_object(
        'name', k.conname,
        'allowsNull', k.contype = 'u',
        'columns', ARRAY(
          SELECT attname FROM pg_attribute
          WHERE attrelid = c.oid AND attnum = ANY (k.conkey)
          ORDER BY array_position(k.conkey, attnum)))
      FROM pg_constraint k
      WHERE k.conrelid = c.oid AND (k.contype = 'p' OR k.contype = 'u' AND starts_with(k.conname, 'stagemerge_key_'))
      ORDER BY k.contype
      LIMIT 1),
    'capturedBy', (
      SELECT min(p.pubname::text)
      FROM pg_publication p
      JOIN pg_publication_rel r ON r.prpubid = p.oid
      WHERE r.prrelid = c.oid AND starts_with(p.pubname, 'stagemerge'))
  ) END))
FROM (SELECT) AS one
LEFT JOIN pg_namespace n ON n.nspname = $1
LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = $2
