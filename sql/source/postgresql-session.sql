-- Values are read as text, so nothing about that text may depend on the server's or the role's settings.
SET DateStyle = 'ISO, YMD';
SET IntervalStyle = 'postgres';
SET TimeZone = 'UTC';
SET bytea_output = 'hex';
SET extra_float_digits = 3;
SET client_encoding = 'UTF8';
-- A policy that would hide rows becomes an error.
SET row_security = off;
SET default_transaction_read_only = on
