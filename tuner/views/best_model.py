"""The search's choice, and a confirmation's, as stored models."""

from qa.config import BUILT_IN
from qa.data.corpus import Corpus
from qa.data.vocabulary import VOCABULARY_FILES
from qa.errors import UserError
from qa.files import json_bytes
from qa.model_info import MANIFEST
from tuner.evidence import ranking
from tuner.evidence.comparison import compare
from tuner.evidence.decision import decide
from tuner.history.checkpoints import WEIGHTS_ONLY, checkpoint_name
from tuner.history.starts import stored_assets
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.storage.folder import Folder
from tuner.views.results import BEST, CONFIRMED

RUN = "run.json"  # says which run of the search a model is
OF_SOME_FAMILY = {*VOCABULARY_FILES, *(name for each in BUILT_IN.values() for name in each.assets)}


def write_best(folder: Folder, state: SearchState, corpus: Corpus) -> str | None:
    """Returns why not, if the chosen run's checkpoint is lost."""
    trial = decide(state).trial
    return _write_model(folder, BEST, state, trial, corpus) if trial else None


def write_confirmed(folder: Folder, state: SearchState, corpus: Corpus) -> str | None:
    try:
        comparison = compare(folder, state, corpus)
    except UserError as error:
        return f"{CONFIRMED}/ was not updated: {error}"
    trial = state.first_confirmed(comparison.choice.trial.id) if comparison else None
    return _write_model(folder, CONFIRMED, state, trial, corpus) if trial else None


def _write_model(folder: Folder, place: str, state: SearchState, trial: Trial, corpus: Corpus) -> str | None:
    """Store a run as it was at its best evaluation."""
    from qa.families import settled_family  # imports torch
    from qa.model_files import model_files
    from qa.training import checkpoint

    result = ranking.best_evaluation(state, trial)
    assert result is not None
    name = checkpoint_name(trial.id, result.examples)
    data = folder.read(name) or folder.read(checkpoint_name(trial.id, result.examples, WEIGHTS_ONLY))
    try:
        weights = checkpoint.averaged_weights(checkpoint.from_bytes(data, trial.id, result.examples))
    except checkpoint.DamagedCheckpointError as error:
        return f"{place}/ was not updated: the chosen run's checkpoint {name} cannot be used, as {error}."
    run = {"trial": trial.id, "name": trial.name, "settings": trial.point, "seed": trial.config.seed}
    files = {RUN: json_bytes(run)}
    family = settled_family(trial.config, corpus, stored_assets(folder, trial.config))
    files |= model_files(corpus, family, weights, result.examples, result.threshold, result.calibration, result.metrics)
    if any(folder.read(f"{place}/{file}") != data for file, data in reversed(files.items())):
        folder.delete(f"{place}/{MANIFEST}")  # so that a mixture of two models never opens
        for file in set(folder.list(place)) & OF_SOME_FAMILY - files.keys():
            folder.delete(f"{place}/{file}")
        for file, data in files.items():
            folder.write(f"{place}/{file}", data)
    return None
