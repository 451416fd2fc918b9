-- The rows that a truncate changes.
SELECT file, count(*) FILTER (NOT {{deletes}}) AS updated, count(*) FILTER ({{deletes}}) AS deleted
FROM ({{old}}) AS old
ANTI JOIN {{changes}} AS change ON {{sameKey}}
WHERE {{affected}}
GROUP BY file
