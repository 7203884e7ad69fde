"""Parquet files in a folder."""

import pyarrow as pa
import pyarrow.parquet as pq

from tuner.storage.folder import Folder


def write_table(folder: Folder, name: str, table: pa.Table) -> None:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink)
    folder.write(name, sink.getvalue().to_pybytes())
