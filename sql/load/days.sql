-- The days of some times, counted from 1970. A time outside these years fails its guard.
SELECT DISTINCT time::DATE - DATE '1970-01-01'
FROM (SELECT unnest([{{times}}]) AS time FROM {{from}})
WHERE time >= TIMESTAMP '0001-01-01' AND time < TIMESTAMP '10000-01-01'
