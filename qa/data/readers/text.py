"""A file's bytes, its text, and the JSON values in it."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qa import limits
from qa.errors import UserError

_NEXT_VALUE = re.compile(r"\S")


def read_bytes(path: Path) -> bytes:
    data = io.BytesIO()
    try:
        too_large = path.stat().st_size > limits.FILE_BYTES
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            while not too_large and data.write(file.read(2**24)):
                too_large = data.tell() > limits.FILE_BYTES
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"cannot be read: {getattr(error, 'strerror', None) or error}.") from error
    if too_large:
        raise UserError(f"over the limit of {limits.FILE_BYTES / 2**30:g} GiB of data. Use a part of it.")
    return data.getvalue()


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"line {line} is not UTF-8 text. Save the file as UTF-8.") from error


def json_values(text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value, with the line that it begins on."""
    decoder, line, begin, end = json.JSONDecoder(), 1, 0, 0
    while found := _NEXT_VALUE.search(text, end):
        line, begin = line + text.count("\n", begin, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, begin)
        except json.JSONDecodeError as error:
            raise UserError(f"line {error.lineno}, column {error.colno}: not JSON ({error.msg}).") from error
        except RecursionError as error:
            raise UserError(f"line {line}: nested past the limit of about 1,000 levels.") from error
        except ValueError as error:
            raise UserError(f"line {line}: a number is too long to read.") from error
        yield line, value
