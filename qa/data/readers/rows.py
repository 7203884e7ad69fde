"""One question to a row, as Hugging Face datasets, Parquet files and other tables have them."""

from collections.abc import Iterator, Mapping
from itertools import zip_longest
from math import isnan
from pathlib import Path
from typing import Any

from qa.data.example import Example
from qa.data.readers import columns, label_studio
from qa.data.readers.columns import Reading
from qa.data.readers.records import AnswerRecord, Record, answers_of, parse
from qa.data.readers.text import read_bytes, refuse_over_limit
from qa.system.errors import UserError, located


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


def read_parquet(path: Path, reading: Reading) -> Iterator[Example]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    number = size = 0
    try:
        file = pq.ParquetFile(pa.BufferReader(read_bytes(path)))
        refuse_over_limit(sum(file.metadata.row_group(at).total_byte_size for at in range(file.num_row_groups)))
        names = tuple(file.schema_arrow.names)
        columns.refuse_absent(names, reading)
        with located("its schema"):
            wanted = {*columns.choose(names, reading).values(), "annotation_id"}
        for batch in file.iter_batches(256, columns=list(wanted.intersection(names))):
            refuse_over_limit(size := size + batch.nbytes)  # repeated values are stored once, so this can be more
            for row in batch.to_pylist():
                number += 1
                values = {name: each for name, each in row.items() if not (isinstance(each, float) and isnan(each))}
                yield read_row(dict.fromkeys(names) | values, reading, f"row {number}")
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise UserError(f"not a readable Parquet file ({str(error).splitlines()[0]})") from error
