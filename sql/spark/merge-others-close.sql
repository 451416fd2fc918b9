WHEN NOT MATCHED BY SOURCE AND ({{column}} IS NULL OR {{column}} IN ({{replaces}})) THEN UPDATE SET {{column}} = {{at}}
