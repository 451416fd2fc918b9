(SELECT {{columns}} WHERE false)
