-- One row for each row of the table that has a changed key. Reads only key columns.
CREATE TABLE {{matches}} AS
SELECT old.file, old.file_row, change.*
FROM ({{old}}) AS old
JOIN ({{changedKeys}}) AS change ON {{sameKey}}
