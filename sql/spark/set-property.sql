ALTER TABLE {{table}} SET TBLPROPERTIES ({{name}} = {{value}})
