SELECT _cdc_position, _cdc_time, _cdc_op FROM {{table}}
ORDER BY _cdc_position IS NULL, _cdc_time DESC NULLS LAST, length(_cdc_position) DESC, _cdc_position DESC
LIMIT 1
