-- $rows is JSON, in which each number is a file's place times 2^32 plus a row's number.
DELETE FROM {{matches}}
WHERE (file::BIGINT << 32) + file_row IN (SELECT unnest(from_json($rows, '["BIGINT"]')))
