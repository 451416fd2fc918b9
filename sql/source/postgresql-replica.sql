SELECT CASE WHEN pg_is_in_recovery() THEN 'replica' END
