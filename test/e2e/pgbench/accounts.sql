-- Closes one account, and opens one that may have been closed before.
\set closed random(1, :accounts)
\set opened random(1, :accounts)
DELETE FROM pgbench_accounts WHERE aid = :closed;
INSERT INTO pgbench_accounts VALUES (:opened, 1, 0, 'opened again') ON CONFLICT DO NOTHING;
