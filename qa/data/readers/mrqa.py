"""The MRQA shared task's layout: a passage to a line, after a header."""

from collections.abc import Iterator
from typing import Any

from qa.data.example import Answer, Example
from qa.data.identity import folded
from qa.data.readers.records import Record, parse


class _Detected(Record):
    text: str = ""
    char_spans: list[tuple[int, int]]  # the last character is included


class _Question(Record):
    qid: str
    question: str
    answers: list[str] | None = None
    detected_answers: list[_Detected] = []


class _Passage(Record):
    title: str | None = None
    context: str
    qas: list[_Question]


def is_passage(record: dict[str, Any]) -> bool:
    questions = record.get("qas")
    return isinstance(questions, list) and any(isinstance(each, dict) and "qid" in each for each in questions)


def read_passage(record: dict[str, Any], where: str) -> Iterator[Example]:
    passage = parse(_Passage, record, where)
    for each in passage.qas:
        yield Example(each.qid, passage.context, each.question, _answers(each, passage.context), passage.title or "")


def _answers(question: _Question, context: str) -> tuple[Answer, ...] | None:
    """A listed answer may be spelled otherwise than the passage spells it. Those with a place come first."""
    placed = [_placed(detected, context) for detected in question.detected_answers if detected.char_spans]
    if question.answers is None and not placed:
        return None
    texts = {answer.text for answer in placed}
    return (*placed, *(Answer(text) for text in question.answers or () if text not in texts))


def _placed(detected: _Detected, context: str) -> Answer:
    """Where the span and the text disagree, the text is right if the passage has it."""
    first, last = detected.char_spans[0]
    marked = context[first : last + 1]
    is_shifted = detected.text.strip() and detected.text in context and folded(detected.text) != folded(marked)
    return Answer(detected.text if is_shifted or not marked.strip() else marked, first)
