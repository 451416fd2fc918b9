CREATE TABLE IF NOT EXISTS {{table}} (
  {{columns}}
) USING delta TBLPROPERTIES ('delta.enableDeletionVectors' = '{{deletionVectors}}')
