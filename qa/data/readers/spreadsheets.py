"""CSV, TSV and Excel's .xlsx, as spreadsheets save them: a header somewhere near the top, then rows of text."""

import ast
import builtins
import csv
import io
import json
import re
import tokenize
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from qa.data.example import Example
from qa.data.readers import columns
from qa.data.readers.columns import Reading
from qa.data.readers.rows import read_row
from qa.data.readers.text import read_bytes, read_text, refuse_over_limit
from qa.system import limits
from qa.system.errors import UserError, located, summary_of

_DELIMITERS = ",;\t|"
_PLAIN_FORMATS = ("General", "@", "0")
HEADER_LINES = 20  # in which the header must stand; titles may come before it
_PYTHON = re.compile(r"""\[\s*(["'{].*|[-\d, ]*)\]|\{\s*["'].*\}""", re.DOTALL)
_NUMPY = re.compile(r"(np\.)?array\(\[.*\)|\[\s*((np\.\w+\(|nan\b|None\b).*|[-+\d.e\s]*)\]", re.DOTALL)
_WRAPPER = re.compile(r"(np\.|numpy\.)?(array|str_|u?int\d+|float\d+)")


def read_delimited(path: Path, reading: Reading) -> Iterator[Example]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.CONTEXT_CHARACTERS))
    lines = io.StringIO(read_text(path), newline="")
    top = [(line[:100_000], delimiter) for line in islice(lines, HEADER_LINES) for delimiter in _DELIMITERS]
    if not any(line.strip() for line, _ in top):
        return
    headers = [next(csv.reader([line], delimiter=delimiter)) for line, delimiter in top]
    found = find_header(headers, reading)
    header, delimiter, skipped = headers[found], top[found][1], found // len(_DELIMITERS) + 1
    table = Table(header, reading, f"line {skipped}")
    lines.seek(0)
    spaced = all(name.startswith(" ") for name in header[1:])  # typed by hand, as in `question, context`
    reader = csv.reader(islice(lines, skipped, None), delimiter=delimiter, strict=True, skipinitialspace=spaced)
    where = f"line {skipped + 1}"
    try:
        for cells in reader:
            if table.holds_question(cells):
                if any(map(str.strip, cells[len(header) :])) or len(cells) <= max(table.places.values()):
                    raise UserError(
                        f"{where} has {len(cells)} cells, and the header {len(header)}. Give every row all its cells, "
                        f"and put quotes around one that holds {delimiter!r} or a line break."
                    )
                yield table.read(cells, where)
            where = f"line {skipped + reader.line_num + 1}"
    except csv.Error as error:
        if "field limit" in str(error):
            limit = limits.CONTEXT_CHARACTERS
            raise UserError(f"{where}: a cell is over the limit of {limit:,} characters. Split it.") from error
        raise UserError(f"{where}: {error}. Put quotes around a cell that holds quotes, and double those.") from error


def read_workbook(path: Path, reading: Reading) -> Iterator[Example]:
    """The one sheet that has a header of questions."""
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
        uncomputed = "a formula without a stored result. Open the file in a spreadsheet and save it"
        return uncomputed if typed.data_type == "f" and cell.data_type == "n" else None
    if cell.data_type == "e":
        return f"the error {cell.value}. {retype}"
    if cell.is_date:
        return f"stored as a date or time, so its spelling is lost. {retype}"
    if cell.data_type == "n" and cell.number_format not in _PLAIN_FORMATS:
        return f"stored as the number {_text(cell)} and shown as {cell.number_format!r}. {retype}"
    return None


def is_header(names: Sequence[str], reading: Reading) -> bool:
    return {"question", "context"} <= columns.candidates(names, reading).keys()


def find_header(lines: Sequence[Sequence[str]], reading: Reading) -> int:
    """The first line with a question's and a context's column. Failing that, the one for an error to list."""
    for index, names in enumerate(lines):
        if is_header(names, reading):
            return index
    known = [len(columns.candidates(names, reading)) for names in lines]  # a header has known names, and short ones
    return max(range(len(lines)), key=lambda at: (known[at], sum(0 < len(name.split()) <= 3 for name in lines[at])))


class Table:
    def __init__(self, header: Sequence[str], reading: Reading, where: str) -> None:
        self.header, self._reading = tuple(header), reading
        with located(where):
            columns.refuse_absent(header, reading)
            self.columns = columns.choose(self.header, reading)
        self.places = {field: self.header.index(name) for field, name in self.columns.items()}

    def holds_question(self, texts: Iterable[str]) -> bool:
        """Empty rows and repeats of the header do not, nor does a whole row with only a total or a remark."""
        stripped = [text.strip() for text in texts]
        if len(stripped) < len(self.header):
            return any(stripped)
        given = (stripped[place] for field, place in self.places.items() if field in ("context", "question", "answer"))
        return any(given) and stripped != [name.strip() for name in self.header]

    def read(self, texts: Sequence[str], where: str) -> Example:
        given = {field: texts[place] for field, place in self.places.items()}
        for needed in ("question", "context"):
            if not given[needed].strip():
                raise UserError(
                    f"{where}: the {needed} is empty. Each row needs its own; a CSV file leaves merged cells empty."
                )
        row: dict[str, object] = dict(zip(self.header, texts, strict=False))
        for field in given.keys() & {"answer", "answer_start", "is_impossible"}:
            text = given[field].strip()
            is_text = not is_structured(text) or (field == "answer" and text in given["context"])
            is_empty = not text or (field == "is_impossible" and text.lower() == "nan")
            with located(where):
                row[self.columns[field]] = None if is_empty else text if is_text else structure(text)
        return read_row(dict.fromkeys(self.header) | row, self._reading, where)


def is_structured(text: str) -> bool:
    return bool(_PYTHON.fullmatch(text) or _NUMPY.fullmatch(text))


def structure(text: str) -> Any:
    """A list or a record in one cell, as JSON, Python or NumPy prints it."""
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_constant=lambda name: None)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError, tokenize.TokenError):
        return _value(ast.parse(_with_commas(text), mode="eval").body)
    raise UserError(f"{text[:40]!r} is neither text from the context nor a whole list. Export JSON Lines instead.")


def _with_commas(text: str) -> str:
    """NumPy prints nothing but space between the items of a list."""
    parts, after_item = [], False
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.string.strip():
            is_atom = token.type in (tokenize.STRING, tokenize.NUMBER, tokenize.NAME)
            if after_item and (is_atom or token.string in ("{", "[", "-")):
                parts.append(",")
            parts.append(token.string)
            after_item = is_atom or token.string in (")", "]", "}")
    return " ".join(parts)


def _value(node: ast.expr | None) -> Any:
    """Nothing is run: a call such as `array([58], dtype=int32)` stands for its first argument."""
    match node:
        case ast.List(elts=items):
            return [_value(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            return {_value(key): _value(value) for key, value in zip(keys, values, strict=True)}
        case ast.Call(func=function, args=[argument]) if _WRAPPER.fullmatch(ast.unparse(function)):
            return _value(argument)
        case ast.Name(id="nan"):
            return None
        case None | ast.Constant(value=builtins.Ellipsis):
            raise ValueError("a part is left out")
    return ast.literal_eval(node)
