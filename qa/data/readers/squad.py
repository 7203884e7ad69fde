"""Passages with their questions: SQuAD 1.1 and 2.0, which annotation tools also export, and MRQA's variant."""

from collections.abc import Iterator
from typing import Any

from qa.data.example import Answer, Example
from qa.data.identity import folded
from qa.data.readers.records import AnswerRecord, Record, answers_of, parse


class _Question(Record):
    id: str | None = None
    question: str
    answers: list[AnswerRecord] | None = None
    is_impossible: bool | None = None


class _Paragraph(Record):
    context: str
    qas: list[_Question]


class _Article(Record):
    title: str | None = None
    paragraphs: list[_Paragraph]


def read_article(record: dict[str, Any], where: str) -> Iterator[Example]:
    article = parse(_Article, record, where)
    for paragraph in article.paragraphs:
        for each in paragraph.qas:
            answers = answers_of(each.answers, each.is_impossible)
            yield Example(each.id or "", paragraph.context, each.question, answers, article.title or "")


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


class _Detected(Record):
    text: str = ""
    char_spans: list[tuple[int, int]]  # the last character is included


class _MrqaQuestion(Record):
    qid: str
    question: str
    answers: list[str] | None = None
    detected_answers: list[_Detected] = []


class _MrqaPassage(Record):
    title: str | None = None
    context: str
    qas: list[_MrqaQuestion]


def is_mrqa(record: dict[str, Any]) -> bool:
    questions = record.get("qas")
    return isinstance(questions, list) and any(isinstance(each, dict) and "qid" in each for each in questions)


def read_mrqa(record: dict[str, Any], where: str) -> Iterator[Example]:
    passage = parse(_MrqaPassage, record, where)
    for each in passage.qas:
        yield Example(each.qid, passage.context, each.question, _answers(each, passage.context), passage.title or "")


def _answers(question: _MrqaQuestion, context: str) -> tuple[Answer, ...] | None:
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
