"""SQuAD 1.1 and 2.0, and annotation tools' exports of that layout."""

from collections.abc import Iterator
from typing import Any

from qa.data.example import Example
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
