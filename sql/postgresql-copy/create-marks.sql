CREATE TABLE {{marks}} (
  table_name text PRIMARY KEY,
  fence bigint NOT NULL,
  note text NOT NULL,
  -- The table that stagemerge fills, and how it left it. Unlike a plain oid, a regclass is still right after pg_restore.
  relation regclass,
  layout text
);
COMMENT ON TABLE {{marks}} IS 'stagemerge copy: how far each table of this schema has been copied'
