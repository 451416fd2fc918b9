-- Every row of some data files as an update, for the change data feed.
SELECT {{columns}}, change_type
FROM ({{old}}) AS old, (VALUES ('update_preimage'), ('update_postimage')) AS kind (change_type)
