SELECT {{columns}} FROM {{table}} WHERE {{live}} AND {{slice}}
