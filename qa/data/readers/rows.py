"""One question to a row, as Hugging Face datasets have them, in JSON Lines or Parquet."""

from collections.abc import Iterator, Mapping
from itertools import zip_longest
from pathlib import Path
from typing import Any

from qa import limits
from qa.data.example import Example
from qa.data.readers.records import AnswerRecord, Record, answers_of, parse
from qa.data.readers.text import read_bytes
from qa.errors import UserError

_NAMES = {
    "id": ("id", "qid", "questionid"),
    "title": ("title",),
    "context": ("context", "passage", "paragraph"),
    "question": ("question",),
    "answers": ("answers", "answer", "answertext", "answerstext"),
    "answer_start": ("answerstart", "answersanswerstart"),
    "is_impossible": ("isimpossible",),
}
_FIELDS = {spelling: field for field, spellings in _NAMES.items() for spelling in spellings}


class _Row(Record):
    id: str | None = None
    title: str | None = None
    context: str
    question: str
    answers: list[AnswerRecord] | None = None
    is_impossible: bool | None = None


def field_of(column: str) -> str | None:
    """What a column holds, by its name in any letter case and with any spacing or punctuation."""
    return _FIELDS.get("".join(filter(str.isalnum, column.lower())))


def fields_of(row: Mapping[str, Any], where: str) -> dict[str, Any]:
    columns: dict[str, str] = {}
    for column in row:
        if (field := field_of(column)) and columns.setdefault(field, column) != column:
            raise UserError(f"{where}: both {columns[field]!r} and {column!r} could be the {field}. Rename one.")
    return {field: row[column] for field, column in columns.items()}


def read_row(row: Mapping[str, Any], where: str) -> Example:
    fields = fields_of(row, where)
    if "answers" in fields:
        fields["answers"] = _answers(fields["answers"], fields.get("answer_start"))
    found = parse(_Row, fields, where)
    answers = answers_of(found.answers, found.is_impossible)
    return Example(found.id or "", found.context, found.question, answers, found.title or "")


def _answers(answers: Any, starts: Any) -> list[Any]:
    """From parallel lists, a list of records, a list of texts, or one text."""
    if isinstance(answers, dict) and "text" in answers:
        answers, starts = answers["text"], answers.get("answer_start")
    answers, starts = ([] if each is None else each if isinstance(each, list) else [each] for each in (answers, starts))
    pairs = zip_longest(answers, starts[: len(answers)])
    return [text if isinstance(text, dict) else {"text": text, "answer_start": start} for text, start in pairs]


def read_parquet(path: Path) -> Iterator[Example]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    number = size = 0
    try:
        file = pq.ParquetFile(pa.BufferReader(read_bytes(path)))
        for batch in file.iter_batches(256, columns=[name for name in file.schema_arrow.names if field_of(name)]):
            if (size := size + batch.nbytes) > limits.FILE_BYTES:
                raise UserError(f"over the limit of {limits.FILE_BYTES / 2**30:g} GiB of data. Use a part of it.")
            for row in batch.to_pylist():
                number += 1
                yield read_row(row, f"row {number}")
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise UserError(f"not a readable Parquet file ({str(error).splitlines()[0]})") from error
