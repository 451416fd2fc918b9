-- Spells types, which are given by their OIDs and modifiers, as capture-tables.sql does. One that is gone counts as text.
SELECT CASE coalesce(y.typtype, 'e')
         WHEN 'e' THEN 'text'
         WHEN 'd' THEN format_type(y.typbasetype, y.typtypmod)
         ELSE format_type(y.oid, given.modifier)
       END
FROM unnest($1::oid[], $2::int[]) WITH ORDINALITY AS given (type, modifier, place)
LEFT JOIN pg_type y ON y.oid = given.type
ORDER BY given.place
