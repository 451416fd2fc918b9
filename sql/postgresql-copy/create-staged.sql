CREATE TEMPORARY TABLE stagemerge_rows ({{columns}}, deleted boolean, absent text) ON COMMIT DROP
