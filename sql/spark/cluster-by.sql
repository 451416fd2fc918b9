ALTER TABLE {{table}} CLUSTER BY {{columns}}
