SELECT COUNT(*) FROM {{table}} WHERE {{live}} AND length({{column}}) >= {{length}}
