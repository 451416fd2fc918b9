"""Prints the Parquet files that hold just the rows of a Delta table. With deletion vectors, that is a copy."""

import json
import sys

import pyarrow as pa
import pyarrow.parquet
from deltalake import DeltaTable, QueryBuilder

folder, copy = sys.argv[1:]
table = DeltaTable(folder)
has_vectors = "deletionVectors" in (table.protocol().reader_features or [])
if has_vectors:
    rows = QueryBuilder().register("t", table).execute("SELECT * FROM t").read_all()
    pyarrow.parquet.write_table(pa.table(rows), copy)
print(json.dumps({"files": [copy] if has_vectors else table.file_uris(), "hasVectors": has_vectors}), flush=True)
