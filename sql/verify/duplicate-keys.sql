SELECT count(*), {{keys}} FROM {{table}} WHERE {{live}} GROUP BY {{keys}} HAVING count(*) > 1 LIMIT 3
