CREATE TABLE {{table}} ({{columns}});
COMMENT ON TABLE {{table}} IS 'stagemerge copy: changes that are made here may be overwritten'
