"""Replies as rows of a table, and those rows as a file."""

import csv
import io
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from qa.data.example import Example
from qa.runtime.answering import Reply
from qa.system.errors import UserError

Row = dict[str, Any]
_FORMULA_MARKS = ("=", "+", "-", "@")  # a spreadsheet runs a cell that begins with one
_PLAIN_ID = re.compile(r"[-+@]?[\w.-]*")  # no formula of these characters can call or fetch anything


def as_rows(ids: Sequence[str], candidates: Sequence[Sequence[Reply]], passages: bool = False) -> list[Row]:
    """With `passages`, a row also says which of its question's passages the answer is from."""
    return [
        {"id": key, "rank": rank, "answer": each.text, "start": each.start, "end": each.end}
        | {"confidence": each.confidence}
        | ({"passage": each.passage} if passages else {})
        for key, replies in zip(ids, candidates, strict=True)
        for rank, each in enumerate(replies, 1)
    ]


def file_rows(examples: Sequence[Example], candidates: Sequence[Sequence[Reply]]) -> list[Row]:
    """`id` is the file's own. Where that cannot tell the questions apart, the rows also have what can."""
    told_apart = all(each.id == each.file_id for each in examples)
    return [
        row | {"question": each.question} | ({} if told_apart else {"context": each.context, "unique_id": each.id})
        for each, replies in zip(examples, candidates, strict=True)
        for row in as_rows([each.file_id or each.id], [replies])
    ]


def as_official(rows: Sequence[Row]) -> dict[str, str]:
    return {row.get("unique_id") or row["id"]: row["answer"] for row in rows if row["rank"] == 1}


def table_writer(path: Path) -> Callable[[Sequence[Row]], bytes]:
    writers = {".jsonl": _json_lines, ".csv": _csv, ".xlsx": _workbook, ".parquet": _parquet}
    if path.suffix.lower() not in writers:
        raise UserError(f"--rows {path} must name a file that ends in {', '.join(writers)}.")
    return writers[path.suffix.lower()]


def _json_lines(rows: Sequence[Row]) -> bytes:
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def _csv(rows: Sequence[Row]) -> bytes:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(rows[0])
    for row in rows:
        guarded = {name: as_text(cell) for name, cell in row.items() if isinstance(cell, str)}
        writer.writerow((row | guarded | ({"id": row["id"]} if _PLAIN_ID.fullmatch(row["id"]) else {})).values())
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel reads it in the machine's own encoding


def _workbook(rows: Sequence[Row]) -> bytes:
    """Its cells have types, so no text is taken for a formula, a number or a date."""
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book, file = Workbook(), io.BytesIO()
    for line, values in enumerate([[*rows[0]], *([*row.values()] for row in rows)], 1):
        for column, value in enumerate(values, 1):
            if isinstance(value, str):
                book.active.cell(line, column, ILLEGAL_CHARACTERS_RE.sub(" ", value)).data_type = "s"
            else:
                book.active.cell(line, column, value)
    book.save(file)
    return file.getvalue()


def as_text(cell: str) -> str:
    """With an apostrophe first, if a spreadsheet would take it for a formula."""
    is_number = cell[1:].replace(".", "", 1).isdecimal() and cell[0] in "+-"
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_MARKS) and not is_number else cell


def _parquet(rows: Sequence[Row]) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = dict.fromkeys(("rank", "start", "end", "passage"), pa.int64()) | {"confidence": pa.float64()}
    schema, file = pa.schema([(name, types.get(name, pa.string())) for name in rows[0]]), io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows, schema), file)
    return file.getvalue()
