WHEN NOT MATCHED BY SOURCE AND NOT ({{column}} <=> true) THEN UPDATE SET {{column}} = true
