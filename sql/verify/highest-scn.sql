SELECT max(TRY_CAST(scn AS DECIMAL(38, 0))) FROM {{table}} WHERE {{foreign}}
