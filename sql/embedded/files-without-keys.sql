-- The files that have no key within their bounds. Only the lowest key at or above a lower bound needs testing.
SELECT place
FROM (SELECT unnest(from_json($bounds, '[{"place": "INTEGER", "low": "{{boundType}}", "high": "{{boundType}}"}]'), recursive := true)) AS file
ASOF LEFT JOIN (SELECT {{value}} AS value FROM ({{keys}})) AS change ON file.low <= change.value
WHERE value IS NULL OR NOT (value <= high OR {{beginsWithHigh}})
