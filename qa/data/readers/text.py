"""A file's bytes, its text, and the JSON values in it."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qa.system import limits
from qa.system.errors import UserError

_NEXT_VALUE = re.compile(r"\S")


def refuse_over_limit(size: int) -> None:
    if size > limits.FILE_BYTES:
        raise UserError(f"over the limit of {limits.FILE_BYTES / 2**30:g} GiB of data. Use a part of it.")


def read_bytes(path: Path) -> bytes:
    try:
        refuse_over_limit(path.stat().st_size)
        if path.suffix.lower() != ".gz":
            return path.read_bytes()
        with gzip.open(path) as file:
            refuse_over_limit(file.seek(limits.FILE_BYTES + 1))  # seeking decompresses, and keeps nothing
            file.rewind()
            return file.read()
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"cannot be read: {getattr(error, 'strerror', None) or error}.") from error


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"line {line} is not UTF-8 text. Save the file as UTF-8.") from error


def json_values(text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value, with the line that it begins on."""
    decoder = json.JSONDecoder(parse_constant=lambda name: None if name == "NaN" else float(name))
    line, begin, end = 1, 0, 0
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
