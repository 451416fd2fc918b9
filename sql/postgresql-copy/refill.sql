{{planner}};
-- Unlike TRUNCATE, this blocks no reader, and leaves alone the rows that are right. *<> compares bytes, and so tells -0 from 0.
DELETE FROM {{table}} AS old WHERE NOT EXISTS (SELECT FROM pg_temp.stagemerge_rows AS new WHERE {{sameKey}});
MERGE INTO {{table}} AS old
USING pg_temp.stagemerge_rows AS new ON {{sameKey}}
WHEN MATCHED AND ROW({{oldValues}})::record *<> ROW({{values}})::record THEN UPDATE SET {{assignments}}
WHEN NOT MATCHED THEN INSERT ({{columns}}) VALUES ({{values}})
