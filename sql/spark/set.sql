SET {{name}} = {{value}}
