-- CREATE TABLE AS SELECT takes no column list, but keeps the comments of a view.
CREATE OR REPLACE TEMPORARY VIEW {{view}} (
  {{columns}}
) AS SELECT
  {{values}}
FROM {{table}} AS t
