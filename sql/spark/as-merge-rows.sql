(SELECT {{columns}}, false AS deleted, CAST(NULL AS string) AS absent FROM {{source}})
