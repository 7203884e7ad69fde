"""A table that is one JSON object, as pandas' `to_json` and a dataset's `to_dict` write it."""

from typing import Any

from qa.data.readers.columns import Reading, candidates
from qa.system.errors import UserError


def rows_of(document: dict[str, Any], reading: Reading) -> list[dict[str, Any]] | None:
    """None if the document is not such a table."""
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
