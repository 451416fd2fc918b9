CREATE TABLE {{table}} ({{columns}}) WITH (fillfactor = {{fillfactor}});
-- By the start of this comment, capture knows a table that would feed itself.
COMMENT ON TABLE {{table}} IS 'stagemerge copy: changes that are made here may be overwritten'
