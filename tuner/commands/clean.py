"""Freeing the space that a search's checkpoints take. Each step leaves a folder that opens and resumes."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from qa.system.errors import UserError
from qa.system.files import NO_ROOM
from qa.training import checkpoint
from tuner.evidence import ranking
from tuner.evidence.decision import decide
from tuner.history.checkpoints import SET_ASIDE, WEIGHTS_ONLY, checkpoint_name, stored_checkpoints
from tuner.history.journal import Journal
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.spec import labels
from tuner.storage import lease
from tuner.storage.folder import Folder, reach_folder
from tuner.views import stages
from tuner.views.earlier import EARLIER


def clean(place: str | Path, dry_run: bool, say: Callable[[str], None]) -> None:
    folder = reach_folder(place)
    journal, claim = Journal(folder), lease.refuse_if_held(folder)
    with ExitStack() as held:
        leased = dry_run

        def take_lease() -> None:
            """A full disk has no room for it, nor for any driver's. So it is tried again as room appears."""
            nonlocal leased
            try:
                leased = leased or bool(held.enter_context(lease.Lease(folder, claim)))
            except OSError as error:
                if error.errno not in NO_ROOM:
                    raise

        take_lease()
        journal.refresh()
        _clean(folder, journal.state, dry_run, say, take_lease)
    for name in filter(folder.list, (SET_ASIDE, EARLIER)):
        say(f"{folder}/{name} is left alone. The search does not use it, so you may delete it.")


def _clean(
    folder: Folder, state: SearchState, dry_run: bool, say: Callable[[str], None], freed: Callable[[], None]
) -> None:
    stored = stored_checkpoints(folder, state.all_trials)
    idle = [trial for trial in state.all_trials if stored[trial.id] and not trial.unfinished]
    names = [checkpoint_name(trial.id, examples) for trial in idle for examples in stored[trial.id]]
    if not names:
        say("There is nothing to free.")
        return
    models = [(trial, at) for trial in idle if (at := _as_a_model(state, trial)) is not None and at in stored[trial.id]]
    kept = sum(len(_weights(folder, *model)) for model in models)  # this also finds any damage first
    megabytes = f"{(sum(map(folder.size, names)) - kept) / 1e6:,.1f} MB"
    say(f"{megabytes} can be freed, by removing {labels.count(len(names), 'checkpoint')}.")
    say("The results, the corpus, the stored models and the weights of every finished trial stay.")
    if waiting := [trial for trial in state.all_trials if stored[trial.id] and trial.unfinished]:
        say(f"So do the checkpoints of the unfinished trials: {stages.names(state, waiting)}.")
    if losing := [trial for trial in idle if trial.phase == "search" and trial.failure != "diverged"]:
        say(
            "If a later resume takes one of these trials further, it first trains it again from the start: "
            f"{stages.names(state, losing)}. That is {sum(each.examples for each in losing):,} examples in all."
        )
    if dry_run:
        say("Nothing was removed. Leave out --dry-run to free it.")
        return
    # What needs no room comes first, and the chosen run's checkpoint last, when there is room to replace it safely.
    for name in sorted({*names} - {checkpoint_name(trial.id, examples) for trial, examples in models}):
        folder.delete(name)
        freed()
    for trial, examples in sorted(models, key=lambda model: model[0] is decide(state).run):
        smaller = checkpoint_name(trial.id, examples, WEIGHTS_ONLY)
        folder.shrink(checkpoint_name(trial.id, examples), smaller, _weights(folder, trial, examples))
        freed()
    say(f"Freed {megabytes}.")


def _as_a_model(state: SearchState, trial: Trial) -> int | None:
    """The checkpoint that `best/` or `confirmed/` would be made from, if later results chose this run."""
    best = ranking.best_evaluation(state, trial) if state.spec.budget in trial.results else None
    return best.examples if best else None


def _weights(folder: Folder, trial: Trial, examples: int) -> bytes:
    name = checkpoint_name(trial.id, examples)
    try:
        state = checkpoint.from_bytes(folder.read(name), trial.id, examples)
    except checkpoint.DamagedCheckpointError as error:
        raise UserError(f"{folder}/{name} is damaged: {error}. Restore it or delete it, and clean again.") from error
    return checkpoint.to_bytes(checkpoint.without_training_state(state), trial.id)
