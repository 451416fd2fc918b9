"""Writes a folder of Parquet files as a new Delta table, and prints the CPU seconds that took."""

import time

import pyarrow.parquet
from deltalake import write_deltalake
from peer import ROW, SETUP, TABLE

start = time.process_time()
write_deltalake(TABLE, pyarrow.parquet.read_table(SETUP["startingRows"]).cast(ROW))
print(time.process_time() - start, flush=True)
