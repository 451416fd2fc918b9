SELECT {{values}}, {{lineOffset}}::BIGINT AS line_offset
FROM {{file}}
WHERE file_row_number >= {{start}} AND file_row_number < {{end}}
