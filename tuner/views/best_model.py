"""The search's choice as a stored model."""

from qa.data.corpus import Corpus
from qa.model_info import MANIFEST
from tuner.evidence import ranking
from tuner.evidence.decision import decide
from tuner.history.checkpoints import checkpoint_name
from tuner.history.state import SearchState
from tuner.storage.folder import Folder
from tuner.views.results import BEST


def write_best(folder: Folder, state: SearchState, corpus: Corpus) -> str | None:
    """Store the chosen run at its best evaluation. Returns why not, if its checkpoint is lost."""
    from qa.stored_model import model_files  # imports torch
    from qa.training import checkpoint

    winner = decide(state).trial
    if winner is None or (result := ranking.best_evaluation(state, winner)) is None:
        return None
    name = checkpoint_name(winner.id, result.examples)
    try:
        weights = checkpoint.averaged_weights(checkpoint.from_bytes(folder.read(name) or b""))
    except checkpoint.DamagedCheckpointError as error:
        return f"{BEST}/ was not updated: the winner's checkpoint {name} cannot be used, as {error}."
    files = model_files(corpus, winner.config, weights, result.examples, result.threshold, result.metrics)
    if any(folder.read(f"{BEST}/{file}") != data for file, data in reversed(files.items())):
        folder.delete(f"{BEST}/{MANIFEST}")  # so that a mixture of two winners never opens
        for file, data in files.items():
            folder.write(f"{BEST}/{file}", data)
    return None
