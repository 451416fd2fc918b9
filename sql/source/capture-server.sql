-- What capture needs of the server and the user, and the server's replication slots. LSNs are in decimal.
SELECT json_build_object(
  'version', current_setting('server_version_num')::int,
  'walLevel', current_setting('wal_level'),
  'isStandby', pg_is_in_recovery(),
  'waitsForAnyStandby', strpos(current_setting('synchronous_standby_names'), '*') > 0,
  'user', quote_ident(current_user),
  'database', quote_ident(current_database()),
  'mayCreate', has_database_privilege(current_database(), 'CREATE'),
  -- Amazon RDS gives the right by a role of its own.
  'mayReplicate', EXISTS (
    SELECT FROM pg_roles r
    WHERE (r.rolname = current_user AND (r.rolsuper OR r.rolreplication))
      OR (r.rolname = 'rds_replication' AND pg_has_role(r.oid, 'MEMBER'))),
  'maxSlots', current_setting('max_replication_slots')::int,
  'limitsSlotWal', current_setting('max_slot_wal_keep_size', true) <> '-1',
  'walEnd', CASE WHEN NOT pg_is_in_recovery() THEN (pg_current_wal_flush_lsn() - '0/0')::text END,
  'publications', ARRAY(SELECT pubname FROM pg_publication),
  'slots', ARRAY(
    SELECT json_build_object(
      'name', s.slot_name,
      'isActive', s.active,
      'isInvalid', to_jsonb(s) ->> 'wal_status' = 'lost',
      'confirmed', (s.confirmed_flush_lsn - '0/0')::text,
      'retainedBytes', CASE WHEN NOT pg_is_in_recovery() THEN coalesce(pg_current_wal_lsn() - s.restart_lsn, 0) END)
    FROM pg_replication_slots s))
