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


class Rows:
    """Reads the rows of one file."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self._chosen: dict[tuple[str, ...], dict[str, str]] = {}

    def columns_of(self, names: tuple[str, ...], where: str) -> dict[str, str]:
        """The column of each field."""
        if names not in self._chosen:
            with located(where):
                self._chosen[names] = columns.choose(names, self.reading)
        return self._chosen[names]

    def read(self, row: Mapping[str, Any], where: str) -> Example:
        fields = {field: row[column] for field, column in self.columns_of(tuple(row), where).items()}
        if "answer" in fields:
            fields["answer"] = _answers(fields["answer"], fields.get("answer_start"))
        if "annotation_id" in row:
            with located(where):
                fields = label_studio.flat_task(fields, row["annotation_id"], self.reading)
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
