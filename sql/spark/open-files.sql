-- Delta answers a count from its log. This opens every file, and reads none of its columns.
SELECT max(file) FROM (SELECT input_file_name() AS file FROM {{table}})
