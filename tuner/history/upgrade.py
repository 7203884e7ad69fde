"""What differs in the searches that earlier releases stored. It is mended as they are read, and never on disk."""

from contextlib import suppress

from pydantic import ValidationError

from qa.config.settings import Settings
from qa.scoring import metrics
from qa.system.errors import UserError
from qa.system.files import checksum
from tuner.history.events import EVENT, Created, Evaluated, Event
from tuner.history.models import BEST, is_stored
from tuner.history.record import RULE_VERSION, SearchRecord
from tuner.history.seals import Opened, unseal
from tuner.history.starts import SHARED
from tuner.history.state import SearchState
from tuner.spec.search_file import with_own_optimizers
from tuner.spec.search_spec import OPTIMIZER_KEYS, SearchSpec
from tuner.storage.folder import Folder

_UNFITTED = {
    metrics.FITTED_F1: metrics.F1,
    metrics.FITTED_EM: metrics.EM,
    metrics.FITTED_ABSTAIN_RATE: metrics.ABSTAIN_RATE,
}
_EARLIER_RULE = "This search began under an earlier rule for choosing trials. Whatever it trains now follows today's."
_NO_THRESHOLD = " Its scores from before a trial's end had no fitted threshold, and are shown without one."


def opened(record: SearchRecord, text: str, name: str) -> Opened | None:
    """The events of version 1 have no seal."""
    if record.format_version == 1:
        with suppress(ValidationError):
            return Opened(EVENT.validate_json(text), text, number=0, in_place=True)
    return unseal(text, record.id, name)


def of_event(state: SearchState, event: Event) -> Event:
    """Version 1 did not say who proposed a trial, and had no fitted scores. Version 2 timed whole contexts too."""
    if isinstance(event, Evaluated) and state.record.format_version == 2 and not event.examples_per_s:
        trial = state.all_trials[event.trial]
        if trial.config.crop and event.examples > trial.config.crops_end(trial.config.budget or 0):
            event = event.model_copy(update={"metrics": event.metrics | trial.speeds})
    if isinstance(event, Created) and event.by_optuna is None and state.record.format_version == 1:
        results = [each for each in state.reached[state.spec.rungs[0]] if not each.reference]
        had_enough = sum(each.failure != "diverged" for each in results) >= state.spec.options.random_trials
        return event.model_copy(update={"by_optuna": had_enough and not state.spec.grid})
    if isinstance(event, Evaluated) and metrics.FITTED_F1 not in event.metrics:
        unfitted = {name: event.metrics[plain] for name, plain in _UNFITTED.items()}
        return event.model_copy(update={"metrics": event.metrics | unfitted})
    return event


def of_search(folder: Folder, state: SearchState) -> None:
    """A search of an earlier rule goes on under today's. One that has finished keeps its choice until it grows."""
    if state.record.format_version == 1 and state.record.spec.start_of({}):  # it has no checksum of those weights
        state.record = state.record.model_copy(update={"start_checksum": checksum(folder.read(SHARED) or b"")})
    if (rule := state.record.rule_version) >= RULE_VERSION:
        return
    notice = _EARLIER_RULE + (_NO_THRESHOLD if rule == 1 else "")
    state.record = state.record.model_copy(update={"notices": [*state.record.notices, notice]})
    with suppress(UserError):  # whatever needs the damaged file will name it
        _fit_thresholds(folder, state)
    if state.concluded and not state.spec.options.time_budget:
        finished = state.reached[state.spec.budget]
        stored = (trial for trial in finished for result in trial.results.values() if is_stored(folder, BEST, result))
        state.kept = next(stored, None)


def _fit_thresholds(folder: Folder, state: SearchState) -> None:
    """For the finished trials of version 1, from their stored answers, so that they compare with later ones."""
    from qa.scoring.predictions import cross_fit
    from tuner.history.corpus import open_corpus, question_sets
    from tuner.history.predictions import load_predictions

    corpus = open_corpus(folder, state.record.corpus.fingerprint)
    rows = question_sets(corpus, state.spec.options)["selection"]
    for trial in state.trials:
        if (result := trial.latest) and not result.gains and result.stop >= state.record.spec.budget:
            found = load_predictions(folder, trial.id, "dev", corpus.dev)
            fitted = cross_fit(found, corpus.dev.passage_of[rows], corpus.info.abstains)
            changes = {"metrics": result.metrics | fitted.metrics, "gains": fitted.gains}
            trial.results[result.stop] = result.model_copy(update=changes)


def as_stored(read: SearchSpec, record: SearchRecord) -> SearchSpec:
    """What a search file was stored as, to tell whether it has been edited since.

    Before version 3, nothing was tuned, null was never a value, and optimiser settings reached every reference.
    """
    if record.format_version >= 3:
        return with_own_optimizers(read.replaced(presets=read.presets | record.spec.presets), {})
    references = {}
    for name, own in read.references.items():
        then = record.spec.references.get(name, {})
        references[name] = _without_nulls({key: then[key] for key in OPTIMIZER_KEYS if key in then} | own)
    return read.replaced(shared=_without_nulls(read.shared), references=references, tune={})


def profile_today(record: SearchRecord) -> str:
    """A bundled search's earlier `gpu` profile is now `paper`. It had no time budget, and scored every epoch."""
    spec, origin = record.spec, record.origin
    if spec.profile != "gpu" or origin.search_file or origin.without_file:
        return spec.profile
    as_then = {"time_budget": None, "eval_every": 130_000}
    signs = (getattr(spec.options, name) == then for name, then in as_then.items() if name not in origin.overrides)
    return "paper" if any(signs) else "gpu"


def _without_nulls(settings: Settings) -> Settings:
    return {name: value for name, value in settings.items() if value is not None}
