MERGE INTO {{table}} AS old
USING pg_temp.stagemerge_rows AS new ON {{sameKey}}
WHEN MATCHED AND new.deleted THEN DELETE
WHEN MATCHED THEN UPDATE SET {{assignments}}
WHEN NOT MATCHED AND new.deleted IS NOT TRUE THEN INSERT ({{columns}}) VALUES ({{values}})
