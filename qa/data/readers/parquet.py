"""Rows in a Parquet file."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qa.data.example import Example
from qa.data.readers.columns import refuse_absent
from qa.data.readers.rows import Rows
from qa.data.readers.text import read_bytes, refuse_over_limit
from qa.system.errors import UserError


def read(path: Path, rows: Rows) -> Iterator[Example]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    number = size = 0
    try:
        file = pq.ParquetFile(pa.BufferReader(read_bytes(path)))
        refuse_over_limit(sum(file.metadata.row_group(at).total_byte_size for at in range(file.num_row_groups)))
        names = tuple(file.schema_arrow.names)
        refuse_absent(names, rows.reading)
        wanted = {*rows.columns_of(names, "its schema").values(), "annotation_id"}
        for batch in file.iter_batches(256, columns=list(wanted.intersection(names))):
            refuse_over_limit(size := size + batch.nbytes)  # repeated values are stored once, so this can be more
            for row in batch.to_pylist():
                number += 1
                values = {name: _or_none(value) for name, value in row.items()}
                yield rows.read(dict.fromkeys(names) | values, f"row {number}")
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise UserError(f"not a readable Parquet file ({str(error).splitlines()[0]})") from error


def _or_none(value: Any) -> Any:
    return None if isinstance(value, float) and math.isnan(value) else value
