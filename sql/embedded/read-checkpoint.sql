SELECT to_json(action) AS action FROM ({{checkpoint}}) AS action
