ALTER TABLE {{table}} ADD PRIMARY KEY ({{keys}})
