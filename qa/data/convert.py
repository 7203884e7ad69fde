"""A file of questions as training sees it, and the same as SQuAD 2.0."""

from pathlib import Path
from typing import Any

from qa.config.schema import CorpusConfig
from qa.data import upgrade
from qa.data.example import Example
from qa.data.partition import folds_for, train_and_dev
from qa.data.readers import as_questions, read_rows
from qa.data.readers.columns import Reading
from qa.system.errors import UserError, located, unknown


def read_part(
    path: Path, settings: CorpusConfig, part: str | None, remembered: bool = False, earlier: bool = False
) -> list[Example]:
    """All of a file's questions, or one side of its split. `earlier` asks for the sides before format version 3."""
    if part not in (None, "train", "dev"):
        raise unknown("split", str(part), ["train", "dev"])
    rows = read_rows(path, Reading(settings.columns, remembered))
    with located(path):
        if not part:
            return as_questions(rows)
        examples = as_questions(upgrade.numbered(rows) if earlier else rows)
        if folds_for(examples, settings):
            raise UserError("it is scored in folds, so it has no train and dev sides. Leave --split out.")
        divide = upgrade.train_and_dev if earlier else train_and_dev
        return divide(examples, settings.dev_share, settings.split_seed)[part]


def as_squad(examples: list[Example]) -> dict[str, Any]:
    """From placed examples. An answer that is not in its context comes last, with the offset -1."""
    articles: dict[str, dict[str, list[dict[str, Any]]]] = {}
    for example in examples:
        answers = [
            {"text": answer.text, "answer_start": -1 if answer.start is None else answer.start}
            for answer in sorted(example.answers or (), key=lambda answer: answer.start is None)
        ]
        question = {"id": example.id, "question": example.question, "answers": answers, "is_impossible": not answers}
        articles.setdefault(example.title, {}).setdefault(example.context, []).append(question)
    return {
        "version": "v2.0",
        "data": [
            {"title": title, "paragraphs": [{"context": text, "qas": asked} for text, asked in paragraphs.items()]}
            for title, paragraphs in articles.items()
        ],
    }
