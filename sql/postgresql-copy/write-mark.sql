INSERT INTO {{marks}} AS old (table_name, fence, note, relation, layout)
VALUES ($1, $2, $3, $4::regclass, $5)
ON CONFLICT (table_name) DO UPDATE
SET fence = excluded.fence,
    note = excluded.note,
    relation = coalesce(excluded.relation, old.relation),
    layout = coalesce(excluded.layout, old.layout)
