"""Excel's .xlsx: the one sheet that has a header of questions."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qa.data.example import Example
from qa.data.readers.columns import Reading
from qa.data.readers.tables import HEADER_LINES, Table, find_header, is_header
from qa.data.readers.text import read_bytes, refuse_over_limit
from qa.system.errors import UserError, summary_of

_PLAIN_FORMATS = ("General", "@", "0")


def read(path: Path, reading: Reading) -> Iterator[Example]:
    data = read_bytes(path)
    tops = [
        (sheet, number, list(map(_text, cells)))
        for sheet in _open(data, computed=True)
        for number, cells in enumerate(sheet.iter_rows(max_row=HEADER_LINES), 1)
    ]
    if not any(any(names) for _, _, names in tops):
        return
    titles = list(dict.fromkeys(sheet.title for sheet, _, names in tops if is_header(names, reading)))
    if len(titles) > 1:
        raise UserError(f"several sheets have questions: {', '.join(map(repr, titles))}. Save each as its own file.")
    sheet, skipped, header = tops[find_header([names for _, _, names in tops], reading)]
    table = Table(header, reading, f"sheet {sheet.title!r}, row {skipped}")
    typed = _open(data, computed=False)[sheet.title]
    merged = {place: area.start_cell for area in sheet.merged_cells.ranges for place in area.cells}
    for number, row in enumerate(sheet.iter_rows(min_row=skipped + 1), skipped + 1):
        if table.holds_question(map(_text, row)):
            cells = [merged.get((number, cell.column), cell) for cell in row]
            for field in table.places.keys() & {"context", "question", "answer"}:
                cell = cells[table.places[field]]
                if problem := _lost_text(cell, typed[cell.coordinate]):
                    raise UserError(f"sheet {sheet.title!r}, cell {cell.coordinate}: the {field} is {problem}.")
            yield table.read(list(map(_text, cells)), f"sheet {sheet.title!r}, row {number}")


def _open(data: bytes, computed: bool) -> Any:
    """With `computed`, a cell with a formula holds its result."""
    import openpyxl

    try:
        refuse_over_limit(sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()))
        with warnings.catch_warnings(action="ignore"):  # they are about styles and extensions
            return openpyxl.load_workbook(io.BytesIO(data), data_only=computed)
    except UserError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip, XML and style parsers raise
        raise UserError(f"not a readable .xlsx workbook ({summary_of(error)}).") from error


def _text(cell: Any) -> str:
    from openpyxl.utils.escape import unescape

    if isinstance(cell.value, float):
        return f"{cell.value:.15g}"
    return "" if cell.value is None else unescape(str(cell.value))


def _lost_text(cell: Any, typed: Any) -> str | None:
    """Why a cell no longer tells what was written in it."""
    retype = "Format the column as Text, and type it again"
    if cell.value is None:
        is_uncomputed = typed.data_type == "f" and cell.data_type == "n"
        return (
            "a formula without a stored result. Open the file in a spreadsheet and save it" if is_uncomputed else None
        )
    if cell.data_type == "e":
        return f"the error {cell.value}. {retype}"
    if cell.is_date:
        return f"stored as a date or time, so its spelling is lost. {retype}"
    if cell.data_type == "n" and cell.number_format not in _PLAIN_FORMATS:
        return f"stored as the number {_text(cell)} and shown as {cell.number_format!r}. {retype}"
    return None
