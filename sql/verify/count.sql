SELECT count(*) FROM {{table}} WHERE {{live}}
