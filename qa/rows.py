"""Replies as rows of a table, and those rows as a file."""

import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qa.errors import UserError
from qa.files import write_atomically

if TYPE_CHECKING:
    from qa.runtime.answering import Reply

Row = dict[str, Any]
FORMULA_MARKS = ("=", "+", "-", "@")  # a spreadsheet runs a cell that begins with one
SUFFIXES = (".jsonl", ".csv", ".parquet")


def as_rows(ids: Sequence[str], candidates: "Sequence[Sequence[Reply]]", passages: bool = False) -> list[Row]:
    """With `passages`, a row also says which of its question's passages the answer is from."""
    return [
        {"id": key, "rank": rank, "answer": each.text, "start": each.start, "end": each.end}
        | {"confidence": each.confidence}
        | ({"passage": each.passage} if passages else {})
        for key, replies in zip(ids, candidates, strict=True)
        for rank, each in enumerate(replies, 1)
    ]


def require_table(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise UserError(f"--rows {path} must name a file that ends in {', '.join(SUFFIXES)}.")


def write_rows(path: Path, rows: Sequence[Row]) -> None:
    writers = dict(zip(SUFFIXES, (_json_lines, _csv, _parquet), strict=True))
    write_atomically(path, writers[path.suffix.lower()](rows))


def _json_lines(rows: Sequence[Row]) -> bytes:
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def _csv(rows: Sequence[Row]) -> bytes:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(rows[0])
    writer.writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row.values()] for row in rows)
    return text.getvalue().encode()


def as_text(cell: str) -> str:
    """With an apostrophe first, if a spreadsheet would take it for a formula."""
    is_number = cell[1:].replace(".", "", 1).isdecimal() and cell[0] in "+-"
    return f"'{cell}" if cell.lstrip().startswith(FORMULA_MARKS) and not is_number else cell


def _parquet(rows: Sequence[Row]) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {"id": pa.string(), "answer": pa.string(), "confidence": pa.float64()}
    schema, file = pa.schema([(name, types.get(name, pa.int64())) for name in rows[0]]), io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows, schema), file)
    return file.getvalue()
