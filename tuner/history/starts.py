"""A search carries what its trials start from, so that workers need no network and a resume needs no other folder."""

import io
import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from qa.config.model_info import TRAINED_ON, WEIGHTS
from qa.config.schema import TrainConfig
from qa.stored import trained_on
from qa.system.errors import UserError
from qa.system.files import checksum, file_checksum, json_bytes
from tuner.history.record import SearchRecord
from tuner.storage.folder import Folder

SHARED = "start.safetensors"  # the weights of the search's own `start_from`
DIRECTORY, MANIFEST = "starts", "start.json"

Starts = Iterable[tuple[TrainConfig, Path]]  # each with its `qa.pretrained.start.start_folder`


def _place(config: TrainConfig) -> str:
    return f"{DIRECTORY}/{config.start_key}"


def store_starts(folder: Folder, starts: Starts, shared: str | None) -> None:
    """`shared` is the search's own `start_from`. Its weights are stored once, as `SHARED`."""
    listed = _listed(folder)
    for config, source in starts:
        own = [WEIGHTS] if shared is None or config.start_from != shared else []
        for name in (*own, *config.model.assets):
            folder.put(f"{_place(config)}/{name}", source / name)
            listed[f"{_place(config)}/{name}"] = file_checksum(source / name)
        if config.start_from and (seen := trained_on.of_model(source)) is not None:
            folder.write(f"{_place(config)}/{TRAINED_ON}", data := trained_on.to_bytes(seen))
            listed[f"{_place(config)}/{TRAINED_ON}"] = checksum(data)
    if listed:
        folder.write(f"{DIRECTORY}/{MANIFEST}", json_bytes(listed))


def has_start(folder: Folder, record: SearchRecord, config: TrainConfig) -> bool:
    is_shared = config.start_from and config.start_from == record.spec.start_of({})
    return bool(is_shared) or f"{_place(config)}/{WEIGHTS}" in _listed(folder)


def stored_assets(folder: Folder, config: TrainConfig) -> dict[str, bytes]:
    listed = _listed(folder) if config.model.assets else {}
    return {name: _read(folder, f"{_place(config)}/{name}", listed) for name in config.model.assets}


def inherited(folder: Folder, config: TrainConfig) -> np.ndarray:
    """The fingerprints of the questions that its `start_from` was trained on."""
    name, listed = f"{_place(config)}/{TRAINED_ON}", _listed(folder) if config.start_from else {}
    return np.load(io.BytesIO(_read(folder, name, listed))) if name in listed else trained_on.NONE


def start_weights(folder: Folder, config: TrainConfig) -> tuple[bytes, str]:
    """With the name of their file."""
    name, listed = f"{_place(config)}/{WEIGHTS}", _listed(folder)
    if name in listed or not config.start_from or folder.has(name):
        return _read(folder, name, listed), name
    return folder.read(SHARED) or b"", SHARED


def verify_starts(folder: Folder, record: SearchRecord) -> None:
    listed = _listed(folder)
    for name in listed:
        _read(folder, name, listed)
    if record.start_checksum and ((data := folder.read(SHARED)) is None or checksum(data) != record.start_checksum):
        raise UserError(
            f"{folder}/{SHARED} is {'missing' if data is None else 'damaged'}. "
            f"It is a copy of the weights of {record.spec.shared['start_from']}; copy them there again."
        )


def _listed(folder: Folder) -> dict[str, str]:
    """Each file's checksum."""
    try:
        return dict(json.loads(folder.read(f"{DIRECTORY}/{MANIFEST}") or b"{}"))
    except (ValueError, TypeError) as error:
        raise UserError(f"{folder}/{DIRECTORY}/{MANIFEST} is damaged. Restore it from a copy.") from error


def _read(folder: Folder, name: str, listed: dict[str, str]) -> bytes:
    if name not in listed:
        raise UserError(f"{folder}/{DIRECTORY}/{MANIFEST} is missing or damaged. Restore it from a copy.")
    if (data := folder.read(name)) is None or checksum(data) != listed[name]:
        raise UserError(f"{folder}/{name} is {'missing' if data is None else 'damaged'}. Restore it from a copy.")
    return data
