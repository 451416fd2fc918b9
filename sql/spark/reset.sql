RESET {{name}}
