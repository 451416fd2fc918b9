-- The embedded engine rewrites the table's files, with the effect of:
MERGE INTO {{table}} AS t
USING read_parquet([{{files}}]) AS s
ON {{condition}}
WHEN MATCHED AND s.deleted THEN DELETE
WHEN MATCHED THEN UPDATE SET
  {{assignments}}
WHEN NOT MATCHED AND NOT s.deleted THEN INSERT ({{columns}})
  VALUES ({{values}})
{{others}}
