SELECT (SELECT count(*) FROM {{table}}) = (SELECT count(*) FROM pg_temp.stagemerge_rows)
