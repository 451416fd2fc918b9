SELECT file, {{values}}
FROM (SELECT unnest(from_json({{files}}, '[{"file": "INTEGER", "texts": ["VARCHAR"]}]'), max_depth := 2))
