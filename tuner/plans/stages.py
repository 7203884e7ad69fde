"""What a search owes to its changes: runs to the larger budget, and trials of the values that were added."""

import random
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from qa.config.settings import Settings
from tuner.evidence import ranking
from tuner.history.events import Promoted
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.plans.base import InTime

TRIALS_PER_VALUE, MOST_VALUES, DRAWS = 2, 3, 64


def catch_up(state: SearchState, never_stopped: Iterable[Trial], in_time: InTime) -> Promoted | None:
    """One of these that finished an earlier budget goes on to the present one."""
    for trial in never_stopped if state.spec.earlier_budgets else ():
        if trial.target < state.spec.budget and trial.target in trial.results and not trial.failure and in_time(trial):
            criterion = ranking.criterion(state, [trial], trial.target)
            return Promoted(trial=trial.id, target=state.spec.budget, criterion=criterion)
    return None


def _additions(state: SearchState) -> Iterator[tuple[str, Callable[[Any], bool]]]:
    """Each widened parameter, with a test for the values that the search had before."""
    for stage in state.stages:
        for name, parameter in stage.after.varied.items():
            if name not in stage.before.space:
                points = [trial.point for trial in state.trials[: stage.trials] if not trial.reference]
                yield name, [point[name] for point in points if name in point].__contains__
            elif parameter != stage.before.space[name]:
                yield name, stage.before.space[name].holds


def _having_new(state: SearchState, name: str, known: Callable[[Any], bool]) -> list[Trial]:
    return [each for each in state.trials if not each.reference and name in each.point and not known(each.point[name])]


def values_to_try(state: SearchState, rng: random.Random) -> Settings:
    """Added values that have had too few trials. Optuna would seldom leave what has done well to try them."""
    values = {}
    for name, known in _additions(state):
        new = [value for _ in range(DRAWS) if not known(value := state.spec.space[name].draw(rng))]
        tried = [trial.point[name] for trial in _having_new(state, name, known)]
        if len(tried) < TRIALS_PER_VALUE * min(MOST_VALUES, len(set(new))):
            values[name] = min(new, key=tried.count)
    return values


def finisher_for_new_values(state: SearchState, in_time: InTime) -> Trial | None:
    """The best stopped trial with an added value, if none has gone on. The effect at the whole budget needs one."""
    for name, known in _additions(state):
        trials = [trial for trial in _having_new(state, name, known) if not trial.failure]
        if all(trial.target < state.spec.budget for trial in trials):
            stopped = (trial for trial in ranking.furthest_first(state) if trial in trials and in_time(trial))
            if trial := next(stopped, None):
                return trial
    return None
