"""A script with pyarrow and delta-rs."""

from deltalake import DeltaTable
from peer import ROW, TABLE, create_table, last_changes, serve

create_table()
table = DeltaTable(TABLE)
values = {f"`{name}`": f"s.`{name}`" for name in ROW.names}


def load(file: str) -> None:
    # Unless it streams, delta-rs passes over the files outside the range of the changed keys.
    merge = table.merge(last_changes(file), "t.`ID` = s.`ID`", source_alias="s", target_alias="t", streamed_exec=False)
    merge.when_matched_delete("s.deleted").when_matched_update(values)
    merge.when_not_matched_insert(values, "NOT s.deleted").execute()


serve(load)
