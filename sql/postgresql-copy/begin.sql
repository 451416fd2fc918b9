-- Nothing may depend on the server's or the role's settings. These last for one transaction, which suits a pooler.
BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL client_encoding = 'UTF8';
SET LOCAL DateStyle = 'ISO, YMD';
SET LOCAL TimeZone = 'UTC';
SET LOCAL bytea_output = 'hex';
SET LOCAL extra_float_digits = 3;
-- A policy that would hide rows becomes an error.
SET LOCAL row_security = off;
SET LOCAL jit = off;
SET LOCAL statement_timeout = {{statementMs}};
-- Readers queue behind an ALTER TABLE that waits, so it must soon give up.
SET LOCAL lock_timeout = {{lockMs}};
SET LOCAL idle_in_transaction_session_timeout = {{silenceMs}}
