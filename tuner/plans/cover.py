"""`cover: true`: every value of every setting is trained to the whole budget at least once.

Halving alone would finish only the values that start well. Nothing could then be said of the others at the whole
budget, and an effect can change its sign between the first rung and the last.
"""

from typing import Any

from tuner.evidence import ranking
from tuner.history.events import Promoted
from tuner.history.state import SearchState, Trial
from tuner.plans.base import InTime
from tuner.spec.search_spec import SearchSpec
from tuner.spec.space import Parameter

PARTS = 3  # of a range, which count as its values


def next_step(state: SearchState, in_time: InTime) -> Promoted | None:
    """Of the stopped trials, the one with the most values that no finisher has; of several, the most promising."""
    spec = state.spec
    if not spec.options.cover:
        return None
    sampled = [trial for trial in state.trials if trial.reference is None and not trial.failure]
    covered = {value for trial in sampled if trial.target == spec.budget for value in _values(spec, trial)}
    stopped = [
        trial
        for rung in reversed(spec.rungs[:-1])
        for trial in ranking.for_promotion(state, [each for each in sampled if rung in each.results], rung)
        if trial.target == rung and in_time(trial)
    ]
    trial = max(stopped, key=lambda trial: len(_values(spec, trial) - covered), default=None)
    if trial is None or _values(spec, trial) <= covered:
        return None
    criterion = ranking.criterion(state, [trial], trial.target)
    return Promoted(trial=trial.id, target=spec.budget, criterion=criterion, cover=True)


def runs_needed(spec: SearchSpec) -> int:
    """The fewest sampled trials that are expected to finish. Halving and covering seldom want the same ones."""
    return 2 + max(len(each.choice or range(PARTS)) for each in spec.varied.values()) if spec.options.cover else 1


def _values(spec: SearchSpec, trial: Trial) -> set[tuple[str, Any]]:
    return {(name, _level(spec.space[name], value)) for name, value in trial.point.items()}


def _level(parameter: Parameter, value: Any) -> Any:
    return value if parameter.choice else min(PARTS - 1, int(PARTS * parameter.position(value)))
