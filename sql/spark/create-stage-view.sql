CREATE OR REPLACE TEMPORARY VIEW {{name}} ({{columns}})
USING {{format}} OPTIONS (path {{location}})
