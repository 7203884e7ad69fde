"""A trainer's state as one safetensors file that can tell when it is damaged. Nothing is pickled.

Its tensors are `model/...`, `average/...`, `optimizer/...`, `scaler/...` and `progress/...`. It holds neither the
random state nor the position in the data, because both follow from the seed and the step.
"""

import zlib

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from qa.system.errors import UserError

FORMAT_VERSION = 1


class DamagedCheckpointError(Exception):
    pass


def to_bytes(state: dict[str, Tensor], owner: int | None = None) -> bytes:
    """`owner` is the number of a search's trial."""
    state = state if owner is None else state | {"owner": torch.tensor(owner)}
    return save(state | {"format_version": torch.tensor(FORMAT_VERSION), "checksum": torch.tensor(_checksum(state))})


def from_bytes(data: bytes | None, owner: int | None = None, examples: int | None = None) -> dict[str, Tensor]:
    """The state in a file's bytes, if it is whole and is the one that is wanted. None stands for no file."""
    if data is None:
        raise DamagedCheckpointError("it is missing")
    try:
        state = load(data)
        version, checksum = int(state.pop("format_version")), int(state.pop("checksum"))
    except (SafetensorError, KeyError) as error:
        raise DamagedCheckpointError("it is cut short or garbled") from error
    if version > FORMAT_VERSION:
        raise UserError(f"A checkpoint has format version {version}, newer than {FORMAT_VERSION}. Upgrade qa-tuner.")
    if checksum != _checksum(state):
        raise DamagedCheckpointError("its checksum is wrong")
    stored_owner = state.pop("owner", None)
    if owner is not None and stored_owner is not None and int(stored_owner) != owner:
        raise DamagedCheckpointError("it is another trial's")
    if examples not in (None, found := examples_of(state)):
        raise DamagedCheckpointError(f"it is the one of {found:,} examples")
    return state


def examples_of(state: dict[str, Tensor]) -> int:
    return int(state["progress/examples"])


def without_training_state(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """About a quarter of it: enough to store the model, but not to train it further."""
    return {name: value for name, value in state.items() if name.startswith(("average/", "progress/"))}


def averaged_weights(state: dict[str, Tensor]) -> bytes:
    """The weights file of the stored model that this state stands for."""
    return save(group(state, "average/"))


def group(state: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)}


def _checksum(state: dict[str, Tensor]) -> int:
    checksum = 0
    for name in sorted(state):
        checksum = zlib.crc32(name.encode(), checksum)
        checksum = zlib.crc32(state[name].flatten().view(torch.uint8).numpy().data, checksum)
    return checksum
