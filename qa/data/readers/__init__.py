"""Question files in every layout that is read, and prediction files. docs/data.md describes them."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from qa import limits
from qa.data.answers import without_markers
from qa.data.example import Example
from qa.data.readers import delimited, documents, parquet, workbook
from qa.data.readers.columns import Reading
from qa.data.readers.rows import Rows
from qa.data.readers.text import json_values, read_text
from qa.errors import UserError, located

READERS = {
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), documents.read),
    **dict.fromkeys((".csv", ".tsv"), delimited.read),
    ".parquet": parquet.read,
    ".xlsx": workbook.read,
}


def layout_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_examples(path: Path, reading: Reading = Reading()) -> list[Example]:
    """Every question of a file, with its answers as the file spells them."""
    suffix = layout_suffix(path)
    if suffix not in READERS:
        raise UserError(f"{path}: a question file's name ends in {', '.join(READERS)}, with or without .gz.")
    with located(path):
        examples = _checked(READERS[suffix](path, Rows(reading)), reading.labelled)
    if not examples:
        raise UserError(f"{path} has no questions.")
    return examples if reading.literal else list(map(without_markers, examples))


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
            if (earlier.context, earlier.question) != (context, example.question):
                raise UserError(f"two different questions have the id {key!r}. Give each its own.")
            if bool(earlier.answers) != bool(answers):
                raise UserError(f"question {key!r} has an answer in one row and none in another. Remove one of them.")
            answers = answers and (*(earlier.answers or ()), *answers)
        examples[key] = replace(example, id=key, context=context, answers=answers)
    return list(examples.values())


def read_predictions(path: Path) -> dict[str, str]:
    with located(path):
        values = [value for _, value in json_values(read_text(path))]
    if (
        len(values) != 1
        or not isinstance(values[0], dict)
        or not all(isinstance(text, str) for text in values[0].values())
    ):
        raise UserError(f'{path} must map each question\'s id to its answer: {{"id": "text"}}.')
    return values[0]
