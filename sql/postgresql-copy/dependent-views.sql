-- The views that are built on the columns $2 of the table $1, each after those that it reads, with the statements that
-- make it again as it is. A view that has more than these can restore is left out, and so stays in the way.
WITH RECURSIVE uses AS (
  SELECT r.ev_class AS view, d.refobjid AS used, d.refobjsubid AS attnum
  FROM pg_depend d
  JOIN pg_rewrite r ON d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid
  WHERE d.refclassid = 'pg_class'::regclass AND r.ev_class <> d.refobjid
), views (view, depth) AS (
  SELECT view, 1 FROM uses JOIN pg_attribute a ON a.attrelid = used AND a.attnum = uses.attnum
  WHERE used = $1::oid AND a.attname::text IN (SELECT json_array_elements_text($2))
  UNION
  SELECT uses.view, depth + 1 FROM views JOIN uses ON used = views.view WHERE depth < 100
), grants AS (
  SELECT c.oid AS view, columns, g.*
  FROM pg_class c,
    LATERAL (
      SELECT '', coalesce(c.relacl, acldefault('r', c.relowner))
      UNION ALL SELECT format('(%I)', attname), attacl FROM pg_attribute WHERE attrelid = c.oid) AS lists (columns, acl),
    aclexplode(acl) g
  WHERE c.oid IN (SELECT view FROM views)
)
SELECT name, array_to_string(
  ARRAY[
    format('CREATE VIEW %s %s AS %s', name, 'WITH (' || array_to_string(c.reloptions, ', ') || ')', pg_get_viewdef(c.oid)),
    format('ALTER VIEW %s OWNER TO %s', name, c.relowner::regrole),
    format('COMMENT ON VIEW %s IS %L', name, obj_description(c.oid, 'pg_class')),
    format('REVOKE ALL ON %s FROM PUBLIC, %s', name, c.relowner::regrole)]
  -- Default privileges may give the new view more readers than the old one had.
  || ARRAY(
    SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', name, grantee::regrole)
    FROM pg_default_acl, aclexplode(defaclacl) WHERE grantee <> 0)
  || ARRAY(
    SELECT format('GRANT %s %s ON %s TO %s %s', privilege_type, columns, name,
      CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
    FROM grants WHERE view = c.oid)
  || ARRAY(
    SELECT format('COMMENT ON COLUMN %s.%I IS %L', name, attname, col_description(c.oid, attnum))
    FROM pg_attribute WHERE attrelid = c.oid AND col_description(c.oid, attnum) IS NOT NULL),
  '; ')
FROM (SELECT view, max(depth) AS depth FROM views GROUP BY view) v
JOIN pg_class c ON c.oid = v.view,
  LATERAL (SELECT c.oid::regclass AS name) AS named
WHERE c.relkind = 'v' AND c.relpersistence = 'p' AND pg_has_role(c.relowner, 'USAGE')
  AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid)
  AND NOT EXISTS (SELECT FROM pg_attrdef WHERE adrelid = c.oid)
  AND NOT EXISTS (SELECT FROM pg_seclabel WHERE objoid = c.oid)
  AND NOT EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND rulename <> '_RETURN')
ORDER BY depth
