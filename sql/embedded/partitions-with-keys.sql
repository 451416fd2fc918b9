-- The files whose partition has a changed key, where partition columns are part of the key.
SELECT file
FROM ({{partitions}}) AS old
SEMI JOIN ({{keys}}) AS change ON {{sameKey}}
