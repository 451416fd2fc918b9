SET {{name}}
