SELECT 1 FROM {{table}} WHERE {{live}} AND {{column}} IS NULL LIMIT 1
