-- The tables of two publications. The id of an entry changes if it is added again, or its publication is altered.
SELECT p.pubname, r.prrelid, format('%I.%I', n.nspname, c.relname), r.oid || '.' || p.xmin
FROM pg_publication p
JOIN pg_publication_rel r ON r.prpubid = p.oid
JOIN pg_class c ON c.oid = r.prrelid
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE p.pubname IN ($1, $2)
ORDER BY r.oid
