"""The search's choice, and a confirmation's, as stored models."""

from qa.config.schema import BUILT_IN
from qa.data.vocabulary import VOCABULARY_FILES
from qa.system.files import json_bytes
from tuner.evidence import ranking
from tuner.evidence.decision import decide
from tuner.evidence.findings import Findings
from tuner.history.checkpoints import WEIGHTS_ONLY, checkpoint_name
from tuner.history.events import Evaluated
from tuner.history.models import BEST, CONFIRMED, is_stored, is_whole
from tuner.history.starts import inherited, stored_assets
from tuner.history.trial import Trial

RUN = "run.json"  # says which run of the search a model is
OF_SOME_FAMILY = {*VOCABULARY_FILES, *(name for each in BUILT_IN.values() for name in each.assets)}


def run_for(findings: Findings, place: str) -> Trial | None:
    """The run that belongs in `best/` or in `confirmed/` now."""
    if place == BEST:
        return decide(findings.state).run
    return findings.state.first_confirmed(findings.comparison.choice.trial.id) if findings.comparison else None


def holds(findings: Findings, place: str) -> bool:
    """Whether that run is the one in there."""
    run = run_for(findings, place)
    return run is not None and is_stored(findings.folder, place, _stored_at(findings, run))


def stored_model(findings: Findings) -> str | None:
    """The folder within the search's that holds its present choice. Nothing else is ever handed out."""
    if holds(findings, CONFIRMED):
        return CONFIRMED
    return BEST if findings.choice is decide(findings.state).trial and holds(findings, BEST) else None


def write_models(findings: Findings) -> list[str]:
    """Returns warnings of those whose checkpoints are lost.

    A model that is already there is left alone, since its user may have calibrated it.
    """
    places = [each for each in (BEST, CONFIRMED) if not (holds(findings, each) and is_whole(findings.folder, each))]
    problems = [_write_model(findings, place, run) for place in places if (run := run_for(findings, place))]
    return [problem for problem in problems if problem]


def _stored_at(findings: Findings, run: Trial) -> Evaluated:
    result = ranking.best_evaluation(findings.state, run)
    assert result is not None
    return result


def _write_model(findings: Findings, place: str, trial: Trial) -> str | None:
    """Store a run as it was at its best evaluation."""
    from qa.families import settled_family  # imports torch
    from qa.stored.model_files import model_files
    from qa.training import checkpoint

    folder, corpus, result = findings.folder, findings.corpus, _stored_at(findings, trial)
    name = checkpoint_name(trial.id, result.examples)
    data = folder.read(name) or folder.read(checkpoint_name(trial.id, result.examples, WEIGHTS_ONLY))
    try:
        weights = checkpoint.averaged_weights(checkpoint.from_bytes(data, trial.id, result.examples))
    except checkpoint.DamagedCheckpointError as error:
        return f"{place}/ was not updated: the chosen run's checkpoint {name} cannot be used, as {error}."
    run = {"trial": trial.id, "name": trial.name, "settings": trial.point | trial.tuned, "seed": trial.config.seed}
    files = {RUN: json_bytes(run)}
    family = settled_family(trial.config, corpus, stored_assets(folder, trial.config))
    fitted, seen = (result.threshold, result.calibration), inherited(folder, trial.config)
    files |= model_files(corpus, family, weights, result.examples, *fitted, result.metrics, seen)
    folder.write_together(place, files)
    for file in set(folder.list(place)) & OF_SOME_FAMILY - files.keys():
        folder.delete(f"{place}/{file}")
    return None
