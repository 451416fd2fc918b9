"""dlt, merging to Delta: given JSON rows, as is usual, or Arrow tables, which skip its normalising."""

import os

os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
os.environ["RUNTIME__LOG_LEVEL"] = "ERROR"

import dlt
import pyarrow as pa
from dlt.common import json
from peer import SETUP, create_table, last_changes, serve

HINTS = {
    "bigint": {"data_type": "bigint"},
    "string": {"data_type": "text"},
    "decimal(12,2)": {"data_type": "decimal", "precision": 12, "scale": 2},
    "timestamp": {"data_type": "timestamp"},
}

columns = {column["name"]: dict(HINTS[column["type"]]) for column in SETUP["columns"]}
columns["deleted"] = {"data_type": "bool", "hard_delete": True}


def as_dlt_has_it(rows: pa.Table) -> pa.Table:
    """Lower-case names, and the columns that dlt adds to JSON rows."""
    rows = rows.rename_columns([name.lower() for name in rows.column_names])
    rows = rows.append_column("deleted", pa.repeat(False, len(rows)))
    if SETUP["arrow"]:
        return rows
    rows = rows.append_column("_dlt_load_id", pa.repeat("0", len(rows)))
    return rows.append_column("_dlt_id", rows["id"].cast(pa.string()))


def last_rows(file: str) -> list[dict]:
    """An upsert needs each key once."""
    with open(file, "rb") as lines:
        records = sorted(map(json.loadb, lines), key=lambda record: record["pos"])
    rows = {}
    for record in records:
        row = record.get("after") or record["before"]
        row["deleted"] = record["op_type"] == "D"
        rows[row["ID"]] = row
    return list(rows.values())


@dlt.resource(
    table_format="delta",
    write_disposition={"disposition": "merge", "strategy": "upsert"},
    primary_key="ID",
    columns=columns,
)
def orders(file: str):
    yield last_changes(file) if SETUP["arrow"] else last_rows(file)


pipeline = dlt.pipeline(
    "bench",
    pipelines_dir=os.path.join(SETUP["folder"], "pipelines"),
    # Unless it streams, delta-rs passes over the files outside the range of the changed keys.
    destination=dlt.destinations.filesystem(SETUP["folder"], deltalake_streamed_exec=False),
    dataset_name="shop",
)
with pipeline.destination_client() as client:
    client.initialize_storage()
create_table(as_dlt_has_it)
serve(lambda file: pipeline.run(orders(file)))
