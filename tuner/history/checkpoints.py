"""Where a search's checkpoints are."""

from collections.abc import Iterable

from tuner.history.trial import Trial
from tuner.storage.folder import Folder

DIRECTORY = "checkpoints"
SET_ASIDE = "set-aside"  # checkpoints that the journal does not account for
WEIGHTS_ONLY = "weights"  # what `clean` keeps of a checkpoint that may yet become a stored model


def checkpoint_name(trial: int, examples: int, directory: str = DIRECTORY) -> str:
    return f"{directory}/{trial:05}-{examples:010}.safetensors"


def stored_checkpoints(folder: Folder, trials: Iterable[Trial]) -> dict[int, set[int]]:
    """By trial, those of its journalled checkpoints that are still there."""
    present = {f"{DIRECTORY}/{name}" for name in folder.list(DIRECTORY)}
    return {
        trial.id: {each for each in trial.checkpoints if checkpoint_name(trial.id, each) in present} for trial in trials
    }
