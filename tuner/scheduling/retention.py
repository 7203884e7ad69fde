"""Which checkpoints a search keeps."""

import time
import uuid
from contextlib import suppress

from tuner.evidence import ranking
from tuner.evidence.decision import decide
from tuner.history.checkpoints import DIRECTORY, SET_ASIDE, checkpoint_name, stored_checkpoints
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.storage.folder import Folder


def needed(state: SearchState, trial: Trial) -> set[int]:
    """The best evaluation's, and the one that a larger budget would go on from.

    While it is short of its budget, also the latest, and a spare in case that is torn.
    """
    kept = trial.phase == "search" or (trial.phase == "race" and bool(trial.tuned))  # see `Decision.run`
    kept |= trial.source is not None and trial is state.first_confirmed(trial.source)
    best = ranking.best_evaluation(state, trial) if kept else None
    latest = [] if trial.config.budget in trial.results else sorted(trial.checkpoints)[-2:]
    undecayed = sorted(trial.undecayed)[-1:] if trial.phase == "search" else []
    return {*latest, *undecayed, *([best.examples] if best else [])}


def _clear_away(folder: Folder, names: set[str]) -> list[str]:
    """A whole checkpoint may be all that is left of a journal's lost events, so only a partial one is deleted."""
    place = f"{SET_ASIDE}/{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
    whole = sorted(name for name in names if name.endswith(".safetensors"))
    for name in names:
        if name in whole:
            folder.move(name, f"{place}/{name.removeprefix(f'{DIRECTORY}/')}")
        elif name.endswith(".partial"):
            folder.delete(name)
    if not whole:
        return []
    return [
        f"The journal has no record of {whole[0]}{f' and {len(whole) - 1} more' if whole[1:] else ''}, as can happen "
        f"when a search is killed. Such checkpoints are not used. They are now in {folder}/{place}."
    ]


class Retention:
    """Keeps checkpoints for the unfinished trials and for the `keep_checkpoints` most promising others.

    A trial that is promoted after it lost its checkpoint is trained again from the start, to the same weights.
    """

    def __init__(self, folder: Folder, state: SearchState) -> None:
        """Also clears away what the journal does not account for, so it must run before any attempt does."""
        self.folder, self.state = folder, state
        self._stored = {number: each for number, each in stored_checkpoints(folder, state.all_trials).items() if each}
        known = {checkpoint_name(number, examples) for number, each in self._stored.items() for examples in each}
        self.warnings = _clear_away(folder, {f"{DIRECTORY}/{name}" for name in folder.list(DIRECTORY)} - known)
        for number in list(self._stored):
            self._keep(state.all_trials[number], needed(state, state.all_trials[number]))

    def promoted(self, trial: Trial) -> None:
        """Past an earlier budget, it leaves that decay's checkpoints behind, and its new ones may take their names."""
        if trial.id in self._stored:
            self._keep(trial, trial.checkpoints)

    def journalled(self, trial: Trial, examples: int) -> None:
        self._stored.setdefault(trial.id, set()).add(examples)
        # A trial that is retracing its steps needs what it has just stored, though later ones were journalled.
        self._keep(trial, needed(self.state, trial) | ({examples} if trial.unfinished else set()))
        idle = [self.state.all_trials[number] for number in self._stored if number not in self.state.unfinished]
        room = self.state.spec.options.keep_checkpoints
        for surplus in self._most_promising_first(idle)[room:] if len(idle) > room else []:
            self._keep(surplus, set())

    def _most_promising_first(self, idle: list[Trial]) -> list[Trial]:
        """What `best/` and `confirmed/` may need; then tuning runs that may go on, each rung's best, and so on."""
        places: dict[int, int] = {}
        for rung in self.state.spec.rungs[:-1]:
            waiting = [
                trial for trial in idle if trial.target == rung and trial.phase == "search" and not trial.failure
            ]
            places |= {trial.id: place for place, trial in enumerate(ranking.for_promotion(self.state, waiting, rung))}
        tuned = {trial.configuration for trial in self.state.trials}
        places |= {run.id: 0 for run in idle if run.phase == "tune" and run.configuration not in tuned}
        decision = decide(self.state)
        places |= {each.trial.id: place - 1 for place, each in enumerate(decision.standings.ranked)}
        places |= {
            trial.id: -2 for trial in idle if trial in (decision.trial, decision.run) or trial.phase == "confirm"
        }
        return sorted(idle, key=lambda trial: places.get(trial.id, len(idle)))

    def _keep(self, trial: Trial, wanted: set[int]) -> None:
        stored = self._stored.pop(trial.id)
        for examples in stored - wanted:
            with suppress(OSError):  # a spare file is no reason to stop; the next start deletes it
                self.folder.delete(checkpoint_name(trial.id, examples))
        if stored & wanted:
            self._stored[trial.id] = stored & wanted
