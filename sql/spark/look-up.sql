SELECT {{columns}}
FROM {{table}} VERSION AS OF {{version}} AS t
LEFT SEMI JOIN {{source}} AS s
ON {{condition}}
