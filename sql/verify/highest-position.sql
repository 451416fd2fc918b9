SELECT _cdc_position FROM {{table}} WHERE _cdc_position IS NOT NULL
ORDER BY length(_cdc_position) DESC, _cdc_position DESC
LIMIT 1
