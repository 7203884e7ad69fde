"""One question to a row, as Hugging Face datasets and tables have them."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from qa.data.example import Example
from qa.data.readers import columns, label_studio
from qa.data.readers.columns import Reading
from qa.data.readers.records import AnswerRecord, Record, answers_of, parse
from qa.system.errors import located


class _Row(Record):
    id: str | None = None
    title: str | None = None
    context: str
    question: str
    answer: list[AnswerRecord] | None = None
    is_impossible: bool | None = None


def read_row(row: Mapping[str, Any], reading: Reading, where: str) -> Example:
    with located(where):
        fields = {field: row[column] for field, column in columns.choose(tuple(row), reading).items()}
        if "answer" in fields:
            fields["answer"] = _answers(fields["answer"], fields.get("answer_start"))
        if "annotation_id" in row:
            fields = label_studio.flat_task(fields, row["annotation_id"], reading)
    found = parse(_Row, fields, where)
    answers = answers_of(found.answer, found.is_impossible)
    return Example(found.id or "", found.context, found.question, answers, found.title or "")


def _answers(answers: Any, starts: Any) -> list[Any]:
    """From parallel lists, a list of records, a list of texts, or one text."""
    if isinstance(answers, dict) and "text" in answers:
        answers, starts = answers["text"], answers.get("answer_start")
    answers, starts = ([] if each is None else each if isinstance(each, list) else [each] for each in (answers, starts))
    pairs = zip_longest(answers, starts[: len(answers)])
    return [text if isinstance(text, dict) else {"text": text, "answer_start": start} for text, start in pairs]
