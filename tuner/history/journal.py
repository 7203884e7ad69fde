"""The journal: one immutable file per event, named by (start, sequence), since a bucket cannot append."""

import json
import re
from contextlib import suppress

from pydantic import ValidationError

from qa.errors import UserError
from tuner.history.events import EVENT, Event, Started
from tuner.history.record import SearchRecord
from tuner.history.state import SearchState
from tuner.storage.folder import Folder

DIRECTORY, SNAPSHOT = "journal", "journal-snapshot.json"
_NAME = re.compile(r"(\d{4,})-(\d{7,})\.json")
_SNAPSHOT_GROWTH = 1.25  # so that writing snapshots costs a constant per event


class Journal:
    """A search's events and their fold. Any process may read one; only the holder of the lease appends."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.state = SearchState(SearchRecord.read(folder))
        self.position = (0, 0)
        self._texts: dict[str, str] = {}
        self._cached = self._read_snapshot()
        self._snapshot_size = len(self._cached)
        self.refresh()

    def refresh(self) -> None:
        """Fold in what has been appended since."""
        listed = [found for name in self.folder.list(DIRECTORY) if (found := _NAME.fullmatch(name))]
        names = {(int(found[1]), int(found[2])): found[0] for found in listed}
        new = sorted(position for position in names if position > self.position)
        missing = [names[position] for position in new if names[position] not in self._cached]
        files = dict(zip(missing, self.folder.read_many([f"{DIRECTORY}/{name}" for name in missing]), strict=True))
        for position in new:
            name = names[position]
            start, sequence = self.position
            if position not in ((start, sequence + 1), (start + 1, 0)):
                if self.folder.read(f"{DIRECTORY}/{_name(start, sequence + 1)}") is not None:
                    return  # appended while the folder was being listed
                raise UserError(f"{self.folder}/{DIRECTORY} lacks an event before {name}. Copy the whole folder again.")
            text = self._cached.get(name) or (files[name] or b"").decode(errors="replace")
            try:
                self._fold(position, EVENT.validate_json(text), text)
            except (ValidationError, IndexError) as error:
                problem = "is damaged, or was written by a newer release"
                raise UserError(f"{self.folder}/{DIRECTORY}/{name} {problem}.") from error

    def append(self, event: Event) -> None:
        start, sequence = self.position
        position = (start + 1, 0) if isinstance(event, Started) else (start, sequence + 1)
        text = event.model_dump_json()
        self.folder.write(f"{DIRECTORY}/{_name(*position)}", text.encode())
        self._fold(position, event, text)
        if len(self._texts) > 200 + _SNAPSHOT_GROWTH * self._snapshot_size:
            self.write_snapshot()

    def write_snapshot(self) -> None:
        """A cache, which saves a reader thousands of requests."""
        self._snapshot_size = len(self._texts)
        with suppress(OSError):
            self.folder.write(SNAPSHOT, json.dumps(self._texts).encode())

    def _read_snapshot(self) -> dict[str, str]:
        try:
            return dict(json.loads(self.folder.read(SNAPSHOT) or "{}"))
        except (ValueError, TypeError):
            return {}

    def _fold(self, position: tuple[int, int], event: Event, text: str) -> None:
        self.state.apply(event)
        self.position = position
        self._texts[_name(*position)] = text


def _name(start: int, sequence: int) -> str:
    return f"{start:04}-{sequence:07}.json"
