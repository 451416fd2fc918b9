import base64
import json
import os
import sys
from datetime import date, datetime, timezone
from decimal import Decimal

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake

folder = sys.argv[1]


def say(value):
    print(json.dumps(value))


def rows(where="true"):
    """The table's rows as cells. The filter goes through delta-rs's own use of file statistics."""
    query = QueryBuilder().register("t", DeltaTable(folder)).execute(f"SELECT * FROM t WHERE {where} ORDER BY 1")
    columns = [[cell(value) for value in plain(column)] for column in pa.table(query.read_all()).columns]
    return list(zip(*columns))


def plain(column):
    if column.type == pa.float32():
        column = column.cast(pa.string()).cast(pa.float64())
    return column.to_pylist()


def cell(value):
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, datetime):
        return value.replace(tzinfo=None).isoformat(timespec="microseconds") + "Z"
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        text = format(value, "f")
        return text.rstrip("0").rstrip(".") if "." in text else text
    return json.dumps(value, separators=(",", ":"))


def feed(first, names=None):
    """The change data feed from a version on, as cells, without the time of each commit. Partition columns come last."""
    table = pa.table(DeltaTable(folder).load_cdf(starting_version=first).read_all()).drop_columns("_commit_timestamp")
    table = table.select([*names, "_change_type", "_commit_version"]) if names else table
    return list(zip(*[[cell(value) for value in plain(column)] for column in table.columns]))
