CREATE TABLE IF NOT EXISTS {{table}} (
  {{columns}}
) USING delta {{properties}}
{{partitioning}}
{{clustering}}
