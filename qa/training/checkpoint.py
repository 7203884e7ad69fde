"""A trainer's state as one safetensors file that can tell when it is damaged. Nothing is pickled."""

import zlib

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from qa.errors import UserError

FORMAT_VERSION = 1


class DamagedCheckpointError(Exception):
    pass


def to_bytes(state: dict[str, Tensor]) -> bytes:
    return save(state | {"format_version": torch.tensor(FORMAT_VERSION), "checksum": torch.tensor(_checksum(state))})


def from_bytes(data: bytes) -> dict[str, Tensor]:
    try:
        state = load(data)
        version, checksum = int(state.pop("format_version")), int(state.pop("checksum"))
    except (SafetensorError, KeyError) as error:
        raise DamagedCheckpointError("it is cut short or garbled") from error
    if version > FORMAT_VERSION:
        raise UserError(f"A checkpoint has format version {version}, newer than {FORMAT_VERSION}. Upgrade qa-tuner.")
    if checksum != _checksum(state):
        raise DamagedCheckpointError("its checksum is wrong")
    return state


def averaged_weights(state: dict[str, Tensor]) -> bytes:
    """The weights file of the stored model that this state stands for."""
    return save({name.removeprefix("average/"): value for name, value in state.items() if name.startswith("average/")})


def _checksum(state: dict[str, Tensor]) -> int:
    checksum = 0
    for name in sorted(state):
        checksum = zlib.crc32(name.encode(), checksum)
        checksum = zlib.crc32(state[name].flatten().view(torch.uint8).numpy().data, checksum)
    return checksum
