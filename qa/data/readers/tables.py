"""CSV and TSV with question, context and answer columns, as spreadsheets save them."""

import ast
import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from qa import limits
from qa.data.example import Example
from qa.data.readers.rows import field_of, read_row
from qa.data.readers.text import read_text
from qa.errors import UserError

HEADER_LINES = 20  # in which the header must stand; titles may come before it
_DELIMITERS = ",;\t|"
_STRUCTURED = re.compile(r"""\[\s*(["'{].*|[-\d, ]*)\]|\{\s*["'].*\}""", re.DOTALL)


def read(path: Path) -> Iterator[Example]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.CONTEXT_CHARACTERS))
    lines = io.StringIO(read_text(path), newline="")
    skipped, delimiter, header = _find_header(lines)
    spaced = all(name.startswith(" ") for name in header[1:])  # typed by hand, as in `question, context`
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=spaced)
    columns = {name: index for index, name in enumerate(header) if field_of(name)}
    if len(columns) < sum(bool(field_of(name)) for name in header):
        raise UserError(f"line {skipped}: the header names a column twice. Rename one.")
    where = f"line {skipped + 1}"
    try:
        for cells in reader:
            if any(map(str.strip, cells)) and list(map(str.strip, cells)) != list(map(str.strip, header)):
                if any(map(str.strip, cells[len(header) :])) or len(cells) <= max(columns.values()):
                    raise UserError(
                        f"{where} has {len(cells)} cells, and the header {len(header)}. Give every row all its cells, "
                        f"and put quotes around one that holds {delimiter!r} or a line break."
                    )
                yield _example({name: cells[index] for name, index in columns.items()}, where)
            where = f"line {skipped + reader.line_num + 1}"
    except csv.Error as error:
        raise UserError(f"{where}: {error}. Put quotes around a cell that holds quotes, and double those.") from error


def _find_header(lines: io.StringIO) -> tuple[int, str, list[str]]:
    """The first line that some delimiter splits into a question's and a context's column."""
    for number, line in enumerate(islice(lines, HEADER_LINES), 1):
        for delimiter in _DELIMITERS:
            header = next(csv.reader([line[:100_000]], delimiter=delimiter))
            if {"question", "context"} <= set(map(field_of, header)):
                return number, delimiter, header
    raise UserError(f"none of the first {HEADER_LINES} lines is a header with `question` and `context` columns.")


def _example(cells: dict[str, str], where: str) -> Example:
    fields = {str(field_of(name)): cell for name, cell in cells.items()}
    for needed in ("question", "context"):
        if not fields[needed].strip():
            raise UserError(f"{where}: the {needed} is empty. Each row needs its own; merged cells are saved empty.")
    row: dict[str, Any] = dict(cells)
    for name, cell in cells.items():
        field, text = field_of(name), cell.strip()
        if field in ("answers", "answer_start", "is_impossible"):
            is_text = not _STRUCTURED.fullmatch(text) or (field == "answers" and text in fields["context"])
            row[name] = (text or None) if is_text else _structure(text, where)
    return read_row(row, where)


def _structure(text: str, where: str) -> Any:
    """A list or a record in one cell, as JSON or as Python prints it."""
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    raise UserError(f"{where}: {text[:40]!r} is neither text from the context nor JSON. Export JSON Lines instead.")
