(SELECT
  {{values}}
FROM {{table}} AS t)
