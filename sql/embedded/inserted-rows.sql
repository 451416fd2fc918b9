-- `matches` has the keys of old rows, so it stands in for them as `old`.
SELECT {{columns}}
FROM {{changes}} AS change
ANTI JOIN {{matches}} AS old ON {{sameKey}}
WHERE NOT change.deleted
