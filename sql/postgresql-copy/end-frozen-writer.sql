-- No timeout ends a session whose client has frozen in the middle of a COPY, so the next writer does, if it has
-- the rights of that session's user.
SELECT pg_terminate_backend(pid)
FROM pg_locks l
JOIN pg_stat_activity a USING (pid)
WHERE l.locktype = 'advisory' AND l.granted AND l.classid = {{space}} AND l.objid = {{id}} AND l.objsubid = 2
  AND a.datname = current_database() AND pg_has_role(a.usesysid, 'USAGE')
  AND a.wait_event = 'ClientRead' AND a.state_change < clock_timestamp() - {{silenceMs}} * interval '1 millisecond'
