-- External, so dropping it leaves the files.
CREATE TABLE {{name}} ({{columns}})
USING {{format}} LOCATION {{location}}
