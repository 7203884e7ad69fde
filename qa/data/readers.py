"""Question files and prediction files."""

import gzip
import json
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from qa.data.example import Answer, Example
from qa.errors import UserError


class _Record(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_min_length=0)  # the bound makes pydantic check the text


class _Answer(_Record):
    text: str
    answer_start: int | None = None


class _Question(_Record):
    id: str
    question: str
    answers: list[_Answer] | None = None
    is_impossible: bool | None = None


class _Paragraph(_Record):
    context: str
    qas: list[_Question]


class _Article(_Record):
    title: str | None = None
    paragraphs: list[_Paragraph]


def read_json(path: Path) -> Any:
    try:
        data = path.read_bytes()
        return json.loads(gzip.decompress(data) if path.suffix.lower() == ".gz" else data)
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}, column {error.colno}: not JSON ({error.msg}).") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from error
    except (OSError, EOFError, zlib.error, RecursionError) as error:
        raise UserError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from error


def read_examples(path: Path, labelled: bool = True) -> list[Example]:
    """The questions of a SQuAD 1.1 or 2.0 file. With `labelled`, each must give its answers."""
    examples = list(_squad(read_json(path), path))
    if not examples:
        raise UserError(f"{path} has no questions.")
    [(commonest, uses)] = Counter(example.id for example in examples).most_common(1)
    if uses > 1:
        raise UserError(f"{path}: {uses} questions have the id {commonest!r}. Give each its own.")
    if labelled and (bare := next((example for example in examples if example.answers is None), None)):
        raise UserError(f"{path}: question {bare.id!r} has no answers. Give them, or mark it with is_impossible.")
    return examples


def _squad(document: Any, path: Path) -> Iterator[Example]:
    if not isinstance(document, dict) or not isinstance(document.get("data"), list):
        raise UserError(f'{path} is not in SQuAD\'s layout: it needs a list of articles under "data".')
    for number, record in enumerate(document["data"]):
        try:
            article = _Article.model_validate(record)
        except ValidationError as error:
            problem = error.errors()[0]
            place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
            raise UserError(f"{path}: data[{number}]{place}: {problem['msg'].lower()}.") from None
        for paragraph in article.paragraphs:
            for question in paragraph.qas:
                yield Example(
                    question.id, paragraph.context, question.question, _answers(question), article.title or ""
                )


def _answers(question: _Question) -> tuple[Answer, ...] | None:
    if question.answers:
        return tuple(Answer(answer.text, answer.answer_start) for answer in question.answers)
    unanswerable = question.answers is not None if question.is_impossible is None else question.is_impossible
    return () if unanswerable else None


def read_predictions(path: Path) -> dict[str, str]:
    predictions = read_json(path)
    if not isinstance(predictions, dict) or not all(isinstance(text, str) for text in predictions.values()):
        raise UserError(f'{path} must map each question\'s id to its answer: {{"id": "text"}}.')
    return predictions
