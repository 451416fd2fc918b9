ALTER TABLE {{table}} ADD COLUMNS (
  {{columns}}
)
