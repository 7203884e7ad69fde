"""CSV and TSV, as spreadsheets save them."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from qa.data.example import Example
from qa.data.readers.columns import Reading
from qa.data.readers.tables import HEADER_LINES, Table, find_header
from qa.data.readers.text import read_text
from qa.system import limits
from qa.system.errors import UserError

_DELIMITERS = ",;\t|"


def read(path: Path, reading: Reading) -> Iterator[Example]:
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
            raise UserError(
                f"{where}: a cell is over the limit of {limits.CONTEXT_CHARACTERS:,} characters. Split it."
            ) from error
        raise UserError(f"{where}: {error}. Put quotes around a cell that holds quotes, and double those.") from error
