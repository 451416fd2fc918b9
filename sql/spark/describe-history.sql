DESCRIBE HISTORY {{table}} LIMIT {{limit}}
