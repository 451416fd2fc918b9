-- One row for each row of some data files that has a changed key. Reads only key columns.
SELECT old.file + {{firstFile}} AS file, old.file_row, change.*
FROM ({{old}}) AS old
JOIN ({{changedKeys}}) AS change ON {{sameKey}}
