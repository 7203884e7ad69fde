"""Where a search's checkpoints are."""

from collections.abc import Iterable

from qa.checksums import checksum
from qa.errors import UserError
from tuner.history.record import SearchRecord
from tuner.history.trial import Trial
from tuner.storage.folder import Folder

DIRECTORY = "checkpoints"
SET_ASIDE = "set-aside"  # checkpoints that the journal does not account for
WEIGHTS_ONLY = "weights"  # what `clean` keeps of a checkpoint that may yet become a stored model
START = "start.safetensors"  # the weights of the model in `start_from`


def checkpoint_name(trial: int, examples: int, directory: str = DIRECTORY) -> str:
    return f"{directory}/{trial:05}-{examples:010}.safetensors"


def stored_checkpoints(folder: Folder, trials: Iterable[Trial]) -> dict[int, set[int]]:
    """By trial, those of its journalled checkpoints that are still there."""
    present = {f"{DIRECTORY}/{name}" for name in folder.list(DIRECTORY)}
    return {
        trial.id: {each for each in trial.checkpoints if checkpoint_name(trial.id, each) in present} for trial in trials
    }


def verify_start(folder: Folder, record: SearchRecord) -> None:
    if "start_from" not in record.spec.shared:
        return
    data = folder.read(START)
    if data is None or record.start_checksum not in (None, checksum(data)):
        raise UserError(
            f"{folder}/{START} is {'missing' if data is None else 'damaged'}. "
            f"It is a copy of the weights of {record.spec.shared['start_from']}; copy them there again."
        )
