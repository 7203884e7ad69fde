"""Which column holds what: the one that the user names, a known tool's, or one with a usual name."""

import functools
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from qa.config.schema import ColumnsConfig
from qa.system.errors import UserError

_USUAL = {
    "id": ("id", "qid", "questionid"),
    "title": ("title",),
    "context": ("context", "passage", "paragraph"),
    "question": ("question",),
    "answer": ("answers", "answer", "answertext", "answerstext"),
    "answer_start": ("answerstart", "answersanswerstart"),
    "is_impossible": ("isimpossible",),
}
# What the column `text` holds, by the columns that give away Haystack, and Label Studio's JSON-MIN and CSV.
_TOOLS = {"answer": {"answerid", "documentid", "text"}, "context": {"annotationid", "annotator"}}
_LISTED = 30  # columns in a message


@dataclass(frozen=True)
class Reading:
    """How to read a file."""

    columns: ColumnsConfig = ColumnsConfig()
    remembered: bool = False  # `columns` come from a stored model, and the file may have the usual names instead
    labelled: bool = True  # each question must give its answers, or say that it has none
    earlier: bool = False  # for what was trained before format version 3, when rows were numbered


def spelling(column: str) -> str:
    """A name without its letter case, spacing and punctuation."""
    return "".join(filter(str.isalnum, column.lower()))


def candidates(names: Collection[str], reading: Reading, text_is: str | None = None) -> dict[str, list[str]]:
    """The columns that could hold each field. `text_is` is the field of a tool's column called `text`."""
    named: dict[str, list[str]] = {}
    for field, wanted in reading.columns.model_dump(exclude_none=True).items():
        alike = [name for name in names if spelling(name) == spelling(wanted) != ""]
        if (columns := [name for name in names if name == wanted] or alike) or not reading.remembered:
            named[field] = columns
    free = [name for name in names if not any(name in columns for columns in named.values())]
    usual = {field: [name for name in free if spelling(name) in spellings] for field, spellings in _USUAL.items()}
    text_is = text_is or next((field for field, marks in _TOOLS.items() if marks <= set(map(spelling, names))), None)
    if text_is and not usual[text_is]:
        usual[text_is] = [name for name in free if spelling(name) == "text"]
    return {field: columns for field, columns in (usual | named).items() if columns}


@functools.lru_cache(maxsize=64)  # a file's rows have the same columns
def choose(names: tuple[str, ...], reading: Reading, text_is: str | None = None) -> dict[str, str]:
    """The one column of each field, or an error that lists the columns and shows how to name them."""
    found = candidates(names, reading, text_is)
    for field, columns in found.items():
        if len(set(columns)) > 1:
            raise UserError(
                f"both {columns[0]!r} and {columns[1]!r} could be the {field}. Choose with {_settings([field])}."
            )
        if len(columns) > 1:
            raise UserError(f"the header names a column twice: {columns[0]!r}. Rename one.")
    needed = ["context", "question", *(["answer"] if reading.labelled and "is_impossible" not in found else [])]
    if missing := [field for field in needed if field not in found]:
        refuse_absent(names, reading, missing)
        raise UserError(
            f"no column holds the {' or the '.join(missing)}. {_listing(names)} Say which to use: {_settings(missing)}"
        )
    return {field: columns[0] for field, columns in found.items()}


def refuse_absent(names: Collection[str], reading: Reading, fields: Iterable[str] = _USUAL) -> None:
    """A column that the user has named must exist."""
    found = candidates(names, reading)
    for field in fields:
        if (wanted := getattr(reading.columns, field)) is not None and field not in found and not reading.remembered:
            raise UserError(f"corpus.columns.{field} is {wanted!r}, and there is no such column. {_listing(names)}")


def _listing(names: Collection[str]) -> str:
    shown = [repr(name.strip()[:40]) for name in names if name.strip()]
    return f"The columns are {', '.join(shown[:_LISTED]) or 'unnamed'}{', and more' if shown[_LISTED:] else ''}."


def _settings(fields: Iterable[str]) -> str:
    return " ".join(f"--set corpus.columns.{field}=COLUMN" for field in fields)
