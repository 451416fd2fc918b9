WHEN NOT MATCHED BY SOURCE AND ({{column}} IS NULL OR {{column}} > {{at}}) THEN UPDATE SET {{column}} = {{at}}
