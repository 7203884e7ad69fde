"""A JSON file: one document or one to a line, whatever its name says. Each record's keys tell its layout."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from qa.data.example import Example
from qa.data.readers import label_studio, squad
from qa.data.readers.columns import Reading, candidates
from qa.data.readers.rows import read_row
from qa.data.readers.text import json_values, read_text
from qa.system.errors import UserError


def read(path: Path, reading: Reading) -> Iterator[Example]:
    for line, value in json_values(read_text(path)):
        where = f"line {line}"
        if isinstance(value, dict):
            if (frame := _frame(value, reading)) is not None:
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
    if squad.is_mrqa(record):
        return squad.read_mrqa(record, where)
    if "qas" in record:
        return squad.read_article({"title": record.get("title"), "paragraphs": [record]}, where)
    if label_studio.is_task(record):
        return [label_studio.read_task(record, reading, where)]
    return [] if record.keys() == {"header"} else [read_row(record, reading, where)]


def _frame(document: dict[str, Any], reading: Reading) -> list[dict[str, Any]] | None:
    """The rows of a table as pandas' `to_json` or a dataset's `to_dict` write it. None for any other document."""
    values = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):  # orient="split"
        return _zipped(document["columns"], document["data"])
    if len(values) > 1 and all(isinstance(each, list) for each in values) and not {"data", "paragraphs"} & {*document}:
        if len(set(map(len, values))) > 1:
            raise UserError("its columns have different lengths.")
        return _zipped(list(document), list(map(list, zip(*values, strict=True))))
    if not values or not all(isinstance(each, dict) for each in values) or {"header", "data"} & {*document}:
        return None
    is_numbered = all(key.isdigit() for key in document)
    if not candidates(document, reading) and (is_numbered or candidates(values[0], reading)):  # orient="index"
        return values
    index = dict.fromkeys(key for column in values for key in column)  # orient="columns", the default
    return [{name: column[key] for name, column in document.items() if key in column} for key in index]


def _zipped(names: list[Any], rows: list[Any]) -> list[dict[str, Any]]:
    for number, row in enumerate(rows):
        if not isinstance(row, list) or len(row) != len(names):
            raise UserError(f"data[{number}] does not have one value for each of the {len(names)} columns.")
    return [dict(zip(map(str, names), row, strict=True)) for row in rows]
