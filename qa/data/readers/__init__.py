"""Question files in every layout that is read, and prediction files. docs/data.md describes them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from qa import limits
from qa.data.example import Example
from qa.data.readers import mrqa, rows, squad, tables
from qa.data.readers.text import json_values, read_text
from qa.errors import UserError

_JSON, _TABLES = (".json", ".jsonl", ".ndjson"), (".csv", ".tsv")
SUFFIXES = (*_JSON, *_TABLES, ".parquet")


def layout_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_examples(path: Path, labelled: bool = True) -> list[Example]:
    """Every question of a file. With `labelled`, each must give its answers or say that it has none."""
    suffix = layout_suffix(path)
    if suffix not in SUFFIXES:
        raise UserError(f"{path}: a question file's name ends in {', '.join(SUFFIXES)}, with or without .gz.")
    try:
        read = tables.read if suffix in _TABLES else rows.read_parquet if suffix == ".parquet" else _read_json
        examples = _checked(read(path), labelled)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    if not examples:
        raise UserError(f"{path} has no questions.")
    return examples


def _read_json(path: Path) -> Iterator[Example]:
    """One document or one to a line, whatever the name says; each record's keys tell its layout."""
    for line, value in json_values(read_text(path)):
        where = f"line {line}"
        if isinstance(value, dict) and isinstance(value.get("data"), list):
            value, where = value["data"], "data"
        if isinstance(value, list):
            value.reverse()  # so that each record can be let go once it is read
            for number in range(len(value)):
                yield from _record(value.pop(), f"{where}[{number}]")
        else:
            yield from _record(value, where)


def _record(record: Any, where: str) -> Iterable[Example]:
    if not isinstance(record, dict):
        raise UserError(f"{where}: expected an article or a question, found {type(record).__name__}.")
    if "paragraphs" in record:
        return squad.read_article(record, where)
    if mrqa.is_passage(record):
        return mrqa.read_passage(record, where)
    if "qas" in record:
        return squad.read_article({"title": record.get("title"), "paragraphs": [record]}, where)
    return [] if record.keys() == {"header"} else [rows.read_row(record, where)]


def _checked(read: Iterable[Example], labelled: bool) -> list[Example]:
    """A question without an id gets its number. One that is repeated with another answer gains that answer."""
    examples: dict[str, Example] = {}
    contexts: dict[str, str] = {}  # rows repeat their context; keep one copy
    for number, example in enumerate(read, 1):
        key = example.id.strip() or f"row-{number}"
        for name, limit in (("context", limits.CONTEXT_CHARACTERS), ("question", limits.QUESTION_CHARACTERS)):
            if len(getattr(example, name)) > limit:
                raise UserError(f"question {key!r}: its {name} is over the limit of {limit:,} characters. Split it.")
        if labelled and example.answers is None:
            raise UserError(
                f"question {key!r} has no answers. Give `answers`; where there is none, leave that empty and "
                "do not set is_impossible to false."
            )
        context, answers = contexts.setdefault(example.context, example.context), example.answers
        if earlier := examples.get(key):
            if (earlier.context, earlier.question, bool(earlier.answers)) != (context, example.question, bool(answers)):
                raise UserError(f"two different questions have the id {key!r}. Give each its own.")
            answers = answers and (*(earlier.answers or ()), *answers)
        examples[key] = replace(example, id=key, context=context, answers=answers)
    return list(examples.values())


def read_predictions(path: Path) -> dict[str, str]:
    try:
        values = [value for _, value in json_values(read_text(path))]
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    if (
        len(values) != 1
        or not isinstance(values[0], dict)
        or not all(isinstance(text, str) for text in values[0].values())
    ):
        raise UserError(f'{path} must map each question\'s id to its answer: {{"id": "text"}}.')
    return values[0]
