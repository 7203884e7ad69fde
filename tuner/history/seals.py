"""An event as the text of its file, with a seal that ties it to its place in one search's journal."""

import re
from contextlib import suppress
from typing import NamedTuple

from pydantic import ValidationError

from qa.system.files import checksum
from tuner.history.events import EVENT, Event

_SEALED = re.compile(r'(.*),"number":(\d+),"checksum":"([0-9a-f]{8})"\}\s*', re.DOTALL)


class Opened(NamedTuple):
    event: Event
    text: str
    number: int  # how many events came before it
    in_place: bool  # false if it was changed, or was written under another name or for another search


def seal(event: Event, search: str, name: str, number: int) -> str:
    fields = event.model_dump_json().removesuffix("}")
    return f'{fields},"number":{number},"checksum":"{_checksum(search, name, fields, number)}"}}'


def unseal(text: str, search: str, name: str) -> Opened | None:
    """None if the text is no sealed event."""
    if found := _SEALED.fullmatch(text):
        fields, number = found[1], int(found[2])
        with suppress(ValidationError):
            event = EVENT.validate_json(f"{fields}}}")
            return Opened(event, text, number, found[3] == _checksum(search, name, fields, number))
    return None


def _checksum(*parts: object) -> str:
    return checksum(" ".join(map(str, parts)).encode())
