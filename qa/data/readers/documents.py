"""A JSON file: one document or one to a line, whatever its name says. Each record's keys tell its layout."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from qa.data.example import Example
from qa.data.readers import frames, label_studio, mrqa, squad
from qa.data.readers.columns import Reading
from qa.data.readers.rows import read_row
from qa.data.readers.text import json_values, read_text
from qa.system.errors import UserError


def read(path: Path, reading: Reading) -> Iterator[Example]:
    for line, value in json_values(read_text(path)):
        where = f"line {line}"
        if isinstance(value, dict):
            if (frame := frames.rows_of(value, reading)) is not None:
                value, where = frame, "rows"
            elif isinstance(value.get("data"), list):
                value, where = value["data"], "data"
        if isinstance(value, list):
            label_studio.fill_flat_rows(value)
            value.reverse()  # so that each record can be let go once it is read
            for number in range(len(value)):
                yield from _record(value.pop(), reading, f"{where}[{number}]")
        else:
            yield from _record(value, reading, where)


def _record(record: Any, reading: Reading, where: str) -> Iterable[Example]:
    if not isinstance(record, dict):
        raise UserError(f"{where}: expected an article or a question, found {type(record).__name__}.")
    if "paragraphs" in record:
        return squad.read_article(record, where)
    if mrqa.is_passage(record):
        return mrqa.read_passage(record, where)
    if "qas" in record:
        return squad.read_article({"title": record.get("title"), "paragraphs": [record]}, where)
    if label_studio.is_task(record):
        return [label_studio.read_task(record, reading, where)]
    return [] if record.keys() == {"header"} else [read_row(record, reading, where)]
