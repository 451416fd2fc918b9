INSERT OVERWRITE {{table}} SELECT * FROM {{rows}}
