INSERT OVERWRITE {{table}} SELECT * FROM {{view}}
