-- Without the condition, Delta would count from its log and open no file.
SELECT count(*) FROM {{table}} WHERE input_file_name() <> ''
