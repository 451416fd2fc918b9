-- Cuts some rows of a Parquet file into segments of about so many bytes.
SELECT min(number) AS first, count(*) AS count, sum(bytes)::BIGINT AS bytes
FROM (
  SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING)::BIGINT - bytes AS bytes_before
  FROM (
    SELECT file_row_number AS number, {{bytes}} AS bytes
    FROM {{file}}
    WHERE file_row_number >= {{start}} AND file_row_number < {{end}}
  )
)
GROUP BY bytes_before // {{segmentBytes}}
ORDER BY first
