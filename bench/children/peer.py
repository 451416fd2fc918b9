"""What the Python peers share: the benchmark's protocol, the starting table, and reading changes with pyarrow."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
import pyarrow.parquet
from deltalake import write_deltalake

TYPES = {
    "bigint": pa.int64(),
    "string": pa.string(),
    "decimal(12,2)": pa.decimal128(12, 2),
    "timestamp": pa.timestamp("us", "UTC"),
}

SETUP = json.loads(sys.argv[1])
TABLE = str(Path(SETUP["folder"], "shop", "orders"))
ROW = pa.schema([(column["name"], TYPES[column["type"]]) for column in SETUP["columns"]])
RECORD = pa.schema(
    {"op_type": pa.string(), "pos": pa.string(), "before": pa.struct([ROW.field("ID")]), "after": pa.struct(ROW)}
)


def create_table(adapt: Callable[[pa.Table], pa.Table] = lambda rows: rows) -> None:
    """A default Delta table, with a data file for each file of starting rows."""
    for file in sorted(Path(SETUP["startingRows"]).iterdir()):
        write_deltalake(TABLE, adapt(pyarrow.parquet.read_table(file).cast(ROW)), mode="append")


def last_changes(file: str) -> pa.Table:
    """Each key's last row, and whether it is `deleted`."""
    options = pyarrow.json.ParseOptions(explicit_schema=RECORD, unexpected_field_behavior="ignore")
    records = pyarrow.json.read_json(file, parse_options=options)
    rows = {name: pc.struct_field(records["after"], name) for name in ROW.names}
    rows["ID"] = pc.coalesce(rows["ID"], pc.struct_field(records["before"], "ID"))
    rows["deleted"] = pc.equal(records["op_type"], "D")
    order = pc.sort_indices(records["pos"])
    by_position = pa.table({"key": rows["ID"].take(order), "index": order})
    last = by_position.group_by("key", use_threads=False).aggregate([("index", "last")])
    return pa.table(rows).take(last["index_last"])


def serve(load: Callable[[str], None]) -> None:
    """Answers each line of file names with the seconds that loading them took."""
    for line in sys.stdin:
        start = time.perf_counter()
        for file in json.loads(line):
            load(file)
        print(time.perf_counter() - start, flush=True)
