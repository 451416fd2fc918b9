\set id random(1, 200)
UPDATE documents SET rating = nullif(:id % 7, 0) * 1.25 WHERE abs(id) = :id;
