-- Puts the rows of each partition next to each other, so that a range of `rowid` gives a data file.
CREATE TABLE {{sorted}} AS
SELECT *, [{{texts}}]::VARCHAR[] AS texts FROM ({{rows}}) AS source
{{order}}
