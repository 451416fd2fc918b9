CREATE TABLE IF NOT EXISTS {{table}} (
  {{columns}}
) USING delta TBLPROPERTIES ({{properties}})
{{partitioning}}
{{clustering}}
