"""What each searched setting, and each named variant of a grid, does to the score, with a 95% interval."""

import math
from typing import Any, NamedTuple

from qa.scoring import metrics
from tuner.evidence.intervals import Interval
from tuner.evidence.standings import Standings, pool_of
from tuner.history.state import SearchState
from tuner.spec.space import Parameter


class Effect(NamedTuple):
    setting: str
    before: Any
    after: Any
    metric: str
    examples: int  # the budget that it holds for: an effect may change its sign between rungs
    change: Interval


def effects(state: SearchState) -> list[Effect]:
    """The whole budget's come first. Each rung is fitted by itself, and one with too few runs gives none."""
    found = []
    for rung in reversed(state.spec.rungs):
        standings = Standings(state, rung)
        pools = {metric: pool_of(state, rung, metric, True) for metric in (metrics.FITTED_F1, metrics.NLL)}
        for name, parameter in state.spec.varied.items():
            tried = {each.trial.point[name] for each in standings.searched if name in each.trial.point}
            for before, after in changes_of(parameter, tried):
                fitted = {metric: pool.effect(name, before, after) for metric, pool in pools.items() if pool}
                for metric, change in (fitted | _of_one_pair(standings, name, before, after)).items():
                    if math.isfinite(change.high):
                        found.append(Effect(name, before, after, metric, rung, change))
    return found


def _of_one_pair(standings: Standings, name: str, before: Any, after: Any) -> dict[str, Interval]:
    """If one configuration has each value, and they differ in nothing else, the effect is simply their difference."""
    first, second = (
        [each for each in standings.searched if (name, value) in each.trial.point.items()] for value in (before, after)
    )
    is_pair = len(first) == len(second) == 1 and first[0].trial.point | {name: after} == second[0].trial.point
    return standings.changes(second[0], first[0]) if is_pair else {}


class Variant(NamedTuple):
    name: str
    against: str
    changes: dict[str, Interval]  # by metric


def variants(state: SearchState) -> list[Variant]:
    """Each later reference of a grid against its first, after the whole budget. One seed gives no interval."""
    standings = Standings(state, state.spec.budget)
    return [
        Variant(other.trial.name, first.trial.name, changes)
        for first, other in standings.against_first(state.spec.references if state.spec.grid else ())
        if (changes := standings.changes(other, first))
    ]


def changes_of(parameter: Parameter, tried: set[Any]) -> list[tuple[Any, Any]]:
    """From the lowest number tried to the highest; or from the first choice to each other one."""
    if parameter.ordered:
        return [(min(tried), max(tried))] if len(tried) > 1 else []
    values = [value for value in parameter.values if value in tried]
    return [(values[0], value) for value in values[1:]]
