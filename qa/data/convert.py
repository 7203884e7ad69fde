"""A file of questions as training sees it, and the same as SQuAD 2.0."""

from pathlib import Path
from typing import Any

from qa.config.schema import CorpusConfig
from qa.data.example import Example
from qa.data.partition import folds_for, train_and_dev
from qa.data.readers import read_examples
from qa.data.readers.columns import Reading
from qa.system.errors import UserError, located, unknown


def read_part(
    path: Path, settings: CorpusConfig, part: str | None, remembered: bool = False, earlier: bool = False
) -> list[Example]:
    """All of a file's questions, or one side of its split. `earlier` asks for the sides before format version 3."""
    if part not in (None, "train", "dev"):
        raise unknown("split", str(part), ["train", "dev"])
    examples = read_examples(path, Reading(settings.columns, remembered, earlier=earlier and bool(part)))
    with located(path):
        if part and folds_for(examples, settings):
            raise UserError("it is scored in folds, so it has no train and dev sides. Leave --split out.")
        return train_and_dev(examples, settings.dev_share, settings.split_seed, earlier)[part] if part else examples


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
