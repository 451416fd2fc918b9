-- Spark takes no catalog in the new name.
ALTER TABLE {{table}} RENAME TO {{name}}
