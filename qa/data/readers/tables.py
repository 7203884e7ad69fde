"""What delimited files and workbooks share: a header somewhere near the top, then rows of text."""

from collections.abc import Iterable, Sequence

from qa.data.example import Example
from qa.data.readers import cells, columns
from qa.data.readers.columns import Reading
from qa.data.readers.rows import read_row
from qa.system.errors import UserError, located

HEADER_LINES = 20  # in which the header must stand; titles may come before it


def is_header(names: Sequence[str], reading: Reading) -> bool:
    return {"question", "context"} <= columns.candidates(names, reading).keys()


def find_header(lines: Sequence[Sequence[str]], reading: Reading) -> int:
    """The first line with a question's and a context's column. Failing that, the one for an error to list."""
    for index, names in enumerate(lines):
        if is_header(names, reading):
            return index
    return max(range(len(lines)), key=lambda index: _likeness(lines[index], reading))


def _likeness(names: Sequence[str], reading: Reading) -> tuple[int, int]:
    """A header has known names, and its names are short."""
    return len(columns.candidates(names, reading)), sum(0 < len(name.split()) <= 3 for name in names)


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
            is_text = not cells.is_structured(text) or (field == "answer" and text in given["context"])
            is_empty = not text or (field == "is_impossible" and text.lower() == "nan")
            with located(where):
                row[self.columns[field]] = None if is_empty else text if is_text else cells.structure(text)
        return read_row(dict.fromkeys(self.header) | row, self._reading, where)
