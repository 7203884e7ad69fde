"""An event as the text of its file, with a seal that ties it to its place in one search's journal."""

import re
from typing import NamedTuple

from pydantic import ValidationError

from qa.system.files import checksum
from tuner.history.events import EVENT, Event

_SEALED = re.compile(r'(.*),"number":(\d+),"checksum":"([0-9a-f]{8})"\}\s*', re.DOTALL)


class Opened(NamedTuple):
    event: Event
    text: str
    number: int | None  # how many events came before it; format version 1 has no seal
    in_place: bool  # false if it was changed, or was written under another name or for another search


def seal(event: Event, search: str, name: str, number: int) -> str:
    fields = event.model_dump_json().removesuffix("}")
    return f'{fields},"number":{number},"checksum":"{_checksum(search, name, fields, number)}"}}'


def event_of(text: str) -> Event:
    """Without a look at its seal."""
    found = _SEALED.fullmatch(text)
    return EVENT.validate_json(f"{found[1]}}}" if found else text)


def unseal(text: str, search: str, name: str) -> Opened | None:
    """None if the text is no event."""
    try:
        event, found = event_of(text), _SEALED.fullmatch(text)
    except ValidationError:
        return None
    if not found:
        return Opened(event, text, None, True)
    return Opened(event, text, int(found[2]), found[3] == _checksum(search, name, found[1], int(found[2])))


def _checksum(*parts: object) -> str:
    return checksum(" ".join(map(str, parts)).encode())
