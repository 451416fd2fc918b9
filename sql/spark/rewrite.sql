-- Whatever is not said again here is lost. The history and the fences stay; the table id changes.
CREATE OR REPLACE TABLE {{table}} USING delta
{{partitioning}}
{{clustering}}
{{comment}}
{{properties}}
AS SELECT * FROM {{rows}}
