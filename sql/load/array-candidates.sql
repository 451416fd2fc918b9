-- The texts that may be large arrays, each with the name of its column. UNPIVOT is slow, and so comes last.
UNPIVOT (
  SELECT * FROM (
    SELECT CASE WHEN strlen(COLUMNS(*)) >= {{shortest}} AND ascii(COLUMNS(*)) IN (ascii('['), ascii('{')) THEN COLUMNS(*) END
    FROM (SELECT {{texts}} FROM {{file}})
  )
  WHERE coalesce({{texts}}) IS NOT NULL
) ON COLUMNS(*)
