CREATE TABLE IF NOT EXISTS {{table}} (
  {{columns}}
) USING {{format}} OPTIONS (recursiveFileLookup 'true') LOCATION {{location}}
