-- Updates and key changes leave the TOASTed body alone, so Debezium does not send it. Keys come back into use.
\set edited random(1, 200)
\set moved random(1, 200)
\set removed random(1, 2000)
BEGIN;
UPDATE documents SET id = -id WHERE abs(id) = :moved;
INSERT INTO documents (body) VALUES (repeat(md5(random()::text), 100));
END;
UPDATE documents SET edits = edits + 1 WHERE abs(id) = :edited;
DELETE FROM documents WHERE abs(id) = :removed;
