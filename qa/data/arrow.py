"""Arrow files, memory-mapped so that all trials on a machine share one copy."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from qa.runtime.windows import Ragged
from qa.system.errors import UserError, summary_of


def write_table(table: pa.Table, path: Path) -> None:
    with pa.ipc.new_file(str(path), table.schema) as writer:
        writer.write_table(table.combine_chunks())


def map_table(path: Path) -> pa.Table:
    try:
        table = pa.ipc.open_file(pa.memory_map(str(path))).read_all()
        table.validate(full=True)  # all that guards a file stored without a checksum
    except (OSError, pa.ArrowException) as error:
        raise UserError(f"{path} is missing or damaged ({summary_of(error)}). Restore it from a copy.") from error
    return table


def numbers(column: pa.ChunkedArray | pa.Array) -> np.ndarray:
    """A view of a column of 32-bit integers. Arrow's own conversion would import pandas."""
    array = column.chunk(0) if isinstance(column, pa.ChunkedArray) else column
    return np.frombuffer(array.buffers()[1] or b"", np.int32, len(array), 4 * array.offset)


def ragged(column: pa.ChunkedArray) -> Ragged:
    """A view of a column of lists."""
    return Ragged(numbers(column.chunk(0).values), numbers(column.chunk(0).offsets))


def lists(rows: Ragged) -> pa.Array:
    return pa.ListArray.from_arrays(rows.offsets, rows.values)
