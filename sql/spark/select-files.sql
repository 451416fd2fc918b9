-- Such a path takes no list of columns, so each is cast to its type.
(SELECT {{columns}} FROM {{format}}.{{location}})
