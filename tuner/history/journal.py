"""The journal: one immutable file per event, named by (start, sequence), since a bucket cannot append.

A snapshot holds a second copy of the events. It saves a bucket's reader thousands of requests, and it stands in for
files that are lost.
"""

import json
import re
from contextlib import suppress

from qa.system.errors import UserError
from tuner.history import checkpoints, upgrade
from tuner.history.events import Created, Event, Started
from tuner.history.record import SearchRecord
from tuner.history.seals import Opened, seal
from tuner.history.state import SearchState
from tuner.storage.folder import Folder, LocalFolder

DIRECTORY, SNAPSHOT = "journal", "journal-snapshot.json"
_NAME = re.compile(r"(\d{4,})-(\d{7,})\.json")
_SNAPSHOT_GROWTH = 1.25  # so that writing snapshots costs a constant per event
_RESTORE = "Restore it from a copy of the search."
_RESTORE_OR_REMOVE = "Restore it from a copy of the search, or delete it if it does not belong there."


class Journal:
    """A search's events and their fold. Any process may read one; only the holder of the lease appends."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.state = SearchState(SearchRecord.read(folder))
        self.position = (0, 0)
        self.recovered: dict[str, str] = {}  # by name: the events that only the snapshot has whole
        self._names: dict[str, str] = {}  # by each event's text, in order
        self._snapshot = self._read_snapshot()
        self._snapshot_size = len(self._snapshot)
        has_trained = bool(folder.list(checkpoints.DIRECTORY))  # first, since events precede checkpoints
        self.refresh()
        if has_trained and not self._names:
            raise UserError(
                f"{folder}/{DIRECTORY} is missing or empty, though the search has checkpoints, and {SNAPSHOT} "
                f"cannot replace it. {_RESTORE}"
            )
        upgrade.of_search(folder, self.state)

    def refresh(self) -> None:
        """Fold in what has been appended since."""
        listed = set(self.folder.list(DIRECTORY))
        matches = filter(None, map(_NAME.fullmatch, listed | self._snapshot.keys()))
        names = {(int(found[1]), int(found[2])): found[0] for found in matches}
        new = [(position, names[position]) for position in sorted(names) if position > self.position]
        spares = {name: self._spare(name) for _, name in new}
        is_cheap = isinstance(self.folder, LocalFolder)
        wanted = [name for _, name in new if name in listed and (is_cheap or not spares[name])]
        files = dict(zip(wanted, self.folder.read_many([f"{DIRECTORY}/{name}" for name in wanted]), strict=True))
        for position, name in new:
            spare = spares[name]
            opened = spare if spare and name in listed and not is_cheap else self._choose(name, files.get(name), spare)
            if lacking := self._lacking(position, opened):
                if lacking not in listed and self.folder.read(f"{DIRECTORY}/{lacking}") is not None:
                    return  # appended while the folder was being listed
                raise UserError(f"{self.folder}/{DIRECTORY} lacks an event before {name}: {lacking}. {_RESTORE}")
            self._check(name, position, opened)
            try:
                self._fold(position, opened.event, opened.text)
            except IndexError as error:
                raise UserError(f"{self._path(name)} is about a trial that was never created. {_RESTORE}") from error

    def append(self, event: Event) -> None:
        for name, text in self.recovered.items():
            self.folder.write(f"{DIRECTORY}/{name}", text.encode())
        self.recovered = {}
        start, sequence = self.position
        position = (start + 1, 0) if isinstance(event, Started) else (start, sequence + 1)
        text = seal(event, self.state.record.id, _name(*position), len(self._names))
        self.folder.write(f"{DIRECTORY}/{_name(*position)}", text.encode())
        self._fold(position, event, text)
        if len(self._names) > 200 + _SNAPSHOT_GROWTH * self._snapshot_size:
            self.write_snapshot()

    def write_snapshot(self) -> None:
        self._snapshot_size = len(self._names)
        with suppress(OSError):
            self.folder.write(SNAPSHOT, json.dumps({name: text for text, name in self._names.items()}).encode())

    def _read_snapshot(self) -> dict[str, str]:
        try:
            return {str(name): str(text) for name, text in json.loads(self.folder.read(SNAPSHOT) or "{}").items()}
        except (ValueError, AttributeError):
            return {}

    def _spare(self, name: str) -> Opened | None:
        """The snapshot's copy of an event, if that is sound."""
        opened = upgrade.opened(self.state.record, self._snapshot[name], name) if name in self._snapshot else None
        return opened if opened and opened.in_place else None

    def _choose(self, name: str, data: bytes | None, spare: Opened | None) -> Opened:
        """The file's event, or the snapshot's if the file has none."""
        text = (data or b"").decode(errors="replace")
        if opened := spare if spare and spare.text == text else upgrade.opened(self.state.record, text, name):
            if not opened.in_place:
                remedy = f"Delete it, and {SNAPSHOT} will replace it." if spare else _RESTORE_OR_REMOVE
                raise UserError(f"{self._path(name)} has been changed, or is a copy of another event. {remedy}")
            return opened
        if spare:
            self.recovered[name] = spare.text
            return spare
        if data is None:
            raise UserError(
                f"{self.folder}/{SNAPSHOT} is damaged or is another search's, and names an event that "
                f"{DIRECTORY}/ lacks: {name}. Restore that from a copy, or delete the snapshot to go on without it."
            )
        raise UserError(f"{self._path(name)} is damaged, or was written by a newer release. {_RESTORE}")

    def _check(self, name: str, position: tuple[int, int], opened: Opened) -> None:
        """What gives away a copy, whatever its seal says."""
        if twin := self._names.get(opened.text):
            raise UserError(f"{self._path(name)} and {twin} are the same event, so one is a copy. {_RESTORE_OR_REMOVE}")
        event = opened.event
        skips_trial = isinstance(event, Created) and event.trial != len(self.state.all_trials)
        if skips_trial or isinstance(event, Started) != (position[1] == 0):
            raise UserError(f"{self._path(name)} does not follow from the events before it. {_RESTORE_OR_REMOVE}")

    def _lacking(self, position: tuple[int, int], opened: Opened) -> str | None:
        """The name of an event that must have come before this one, and has not been folded."""
        start, sequence = self.position
        if position > (start + 1, 0):
            return _name(start + 1, 0)
        is_next = position in ((start, sequence + 1), (start + 1, 0)) and opened.number <= len(self._names)
        return None if is_next else _name(start, sequence + 1)

    def _path(self, name: str) -> str:
        return f"{self.folder}/{DIRECTORY}/{name}"

    def _fold(self, position: tuple[int, int], event: Event, text: str) -> None:
        self.state.apply(upgrade.of_event(self.state, event))
        self.position = position
        self._names[text] = _name(*position)


def _name(start: int, sequence: int) -> str:
    return f"{start:04}-{sequence:07}.json"
