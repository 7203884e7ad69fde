"""Question files in every layout that is read, and prediction files. docs/data.md describes them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from qa.config import upgrade
from qa.data.answers import without_markers
from qa.data.example import Example
from qa.data.identity import question_key
from qa.data.readers import documents, offsets, spreadsheets
from qa.data.readers.columns import Reading
from qa.data.readers.rows import read_parquet
from qa.data.readers.text import json_values, read_text
from qa.system import limits
from qa.system.errors import UserError, located

READERS = {
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), documents.read),
    **dict.fromkeys((".csv", ".tsv"), spreadsheets.read_delimited),
    ".parquet": read_parquet,
    ".xlsx": spreadsheets.read_workbook,
}


def layout_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_examples(file: Path | list[Path], reading: Reading = Reading()) -> list[Example]:
    """Every question of a file or of its shards, with its answers as the file spells them."""
    paths = file if isinstance(file, list) else [file]
    rows = [row for path in paths for row in _rows(path, reading)]
    with located(", ".join(map(str, paths))):
        return _as_questions(upgrade.numbered(rows) if reading.earlier else rows, reading.labelled)


def _rows(path: Path, reading: Reading) -> list[Example]:
    """A question may have several rows, and a row may have no id."""
    suffix = layout_suffix(path)
    if suffix not in READERS:
        raise UserError(f"{path}: a question file's name ends in {', '.join(READERS)}, with or without .gz.")
    contexts: dict[str, str] = {}  # rows repeat their context; keep one copy
    with located(path):
        rows = [
            replace(_checked(row, reading.labelled), context=contexts.setdefault(row.context, row.context))
            for row in READERS[suffix](path, reading)
        ]
        if rows:
            return offsets.in_characters(rows)
    raise UserError(f"{path} has no questions.")


def _checked(row: Example, labelled: bool) -> Example:
    for name, limit in (("context", limits.CONTEXT_CHARACTERS), ("question", limits.QUESTION_CHARACTERS)):
        if len(getattr(row, name)) > limit:
            raise UserError(f"{_named(row)}: its {name} is over the limit of {limit:,} characters. Split it.")
    if labelled and row.answers is None:
        raise UserError(
            f"{_named(row)} has no answers. Give `answers`; where there is none, leave that empty and "
            "do not set is_impossible to false."
        )
    return row


def _as_questions(rows: Iterable[Example], labelled: bool) -> list[Example]:
    """Rows with the same id, question and passage are one question, with all their answers.

    Its key stands in for a missing id, and is added to an id that names several questions. So no id depends on order.
    """
    questions: dict[tuple[str, str], Example] = {}
    for row in map(without_markers, rows):
        name = row.id.strip(), question_key(row.context, row.question)
        if earlier := questions.get(name):
            if labelled and bool(earlier.answers) != bool(row.answers):
                raise UserError(f"{_named(row)} has an answer in one row and none in another. Remove one of them.")
            row = replace(earlier, answers=(*(earlier.answers or ()), *row.answers)) if row.answers else earlier
        questions[name] = row
    uses = Counter(given for given, _ in questions)
    return [
        replace(question, file_id=given, id=key if not given else given if uses[given] == 1 else f"{given}-{key}")
        for (given, key), question in questions.items()
    ]


def _named(row: Example) -> str:
    return f"question {row.question[:60]!r}" + (f" (id {row.id!r})" if row.id else "")


def read_predictions(path: Path) -> dict[str, str]:
    with located(path):
        values = [value for _, value in json_values(read_text(path))]
    match values:
        case [dict(answers)] if all(isinstance(text, str) for text in answers.values()):
            return answers
    raise UserError(f'{path} must map each question\'s id to its answer: {{"id": "text"}}.')
