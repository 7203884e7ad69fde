"""Where a search's checkpoints are."""

from qa.checksums import checksum
from qa.errors import UserError
from tuner.history.record import SearchRecord
from tuner.storage.folder import Folder

DIRECTORY = "checkpoints"
SET_ASIDE = "set-aside"  # checkpoints that the journal does not account for
START = "start.safetensors"  # the weights of the model in `start_from`


def checkpoint_name(trial: int, examples: int) -> str:
    return f"{DIRECTORY}/{trial:05}-{examples:010}.safetensors"


def verify_start(folder: Folder, record: SearchRecord) -> None:
    if "start_from" not in record.spec.shared:
        return
    data = folder.read(START)
    if data is None or record.start_checksum not in (None, checksum(data)):
        raise UserError(
            f"{folder}/{START} is {'missing' if data is None else 'damaged'}. "
            f"It is a copy of the weights of {record.spec.shared['start_from']}; copy them there again."
        )
