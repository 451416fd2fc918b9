-- The rows that a truncate changes.
SELECT file, count(*) AS count
FROM ({{old}}) AS old
ANTI JOIN {{changes}} AS change ON {{sameKey}}
WHERE {{affected}}
GROUP BY file
