CREATE TABLE {{changes}} AS {{staged}}
