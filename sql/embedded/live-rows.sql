-- Leaves out the rows in deletion vectors. Each file has a mask whose last bit is clear, and stands for all later rows.
-- The masks count a byte's bits from the lowest, and DuckDB from the highest, hence the xor.
FROM ({{rows}})
WHERE get_bit([{{masks}}][file + 1], xor(least(file_row::INTEGER, [{{lastBits}}][file + 1]), 7)) = 0
