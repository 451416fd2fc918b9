-- A table that is published needs a replica identity, and this index cannot be one.
ALTER TABLE {{table}} ADD CONSTRAINT stagemerge_key_{{oid}} UNIQUE NULLS {{nulls}} ({{keys}}), REPLICA IDENTITY FULL
