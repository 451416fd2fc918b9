OPTIMIZE {{table}}
