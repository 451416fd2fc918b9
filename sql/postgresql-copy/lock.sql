SELECT pg_try_advisory_xact_lock({{space}}, {{id}})
