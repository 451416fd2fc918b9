-- The source has one row, with the columns that the table is to gain. Where no row matches, the fence is still committed.
MERGE INTO {{table}} AS t
USING (SELECT {{newColumns}}) AS s
ON {{condition}}
WHEN MATCHED THEN {{action}}
