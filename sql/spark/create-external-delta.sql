-- The table's log is there already, and gives the columns.
CREATE TABLE IF NOT EXISTS {{table}} USING delta LOCATION {{location}}
