WHEN MATCHED AND s.deleted THEN DELETE
WHEN MATCHED THEN UPDATE SET
  {{assignments}}
WHEN NOT MATCHED AND NOT s.deleted THEN INSERT ({{columns}})
  VALUES ({{values}})
