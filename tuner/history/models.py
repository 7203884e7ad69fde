"""Where a search's stored models are, and which runs they hold."""

import json

from qa.config.model_info import MANIFEST
from qa.system.files import checksum
from tuner.history.events import Evaluated
from tuner.storage.folder import Folder

BEST, CONFIRMED = "best", "confirmed"


def is_stored(folder: Folder, place: str, result: Evaluated) -> bool:
    """Whether the model there is this evaluation's. Its measurements include timings, so no other run has them."""
    measured = _manifest(folder, place).get("metrics")
    return measured is not None and measured.items() <= result.metrics.items()


def is_whole(folder: Folder, place: str) -> bool:
    checksums = _manifest(folder, place).get("checksums", {})
    return all(checksum(folder.read(f"{place}/{name}") or b"") == expected for name, expected in checksums.items())


def _manifest(folder: Folder, place: str) -> dict:
    try:
        return dict(json.loads(folder.read(f"{place}/{MANIFEST}") or b"{}"))
    except (ValueError, TypeError):
        return {}
