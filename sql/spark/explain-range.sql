-- Delta skips files while it plans, so the plan has the size of those that are left. No data file is opened.
EXPLAIN COST SELECT 1 FROM {{table}} AS t
WHERE {{condition}}
