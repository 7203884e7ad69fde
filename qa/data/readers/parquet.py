"""Rows in a Parquet file."""

from collections.abc import Iterator
from math import isnan
from pathlib import Path

from qa.data.example import Example
from qa.data.readers.columns import Reading, choose, refuse_absent
from qa.data.readers.rows import read_row
from qa.data.readers.text import read_bytes, refuse_over_limit
from qa.system.errors import UserError, located


def read(path: Path, reading: Reading) -> Iterator[Example]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    number = size = 0
    try:
        file = pq.ParquetFile(pa.BufferReader(read_bytes(path)))
        refuse_over_limit(sum(file.metadata.row_group(at).total_byte_size for at in range(file.num_row_groups)))
        names = tuple(file.schema_arrow.names)
        refuse_absent(names, reading)
        with located("its schema"):
            wanted = {*choose(names, reading).values(), "annotation_id"}
        for batch in file.iter_batches(256, columns=list(wanted.intersection(names))):
            refuse_over_limit(size := size + batch.nbytes)  # repeated values are stored once, so this can be more
            for row in batch.to_pylist():
                number += 1
                values = {name: each for name, each in row.items() if not (isinstance(each, float) and isnan(each))}
                yield read_row(dict.fromkeys(names) | values, reading, f"row {number}")
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise UserError(f"not a readable Parquet file ({str(error).splitlines()[0]})") from error
