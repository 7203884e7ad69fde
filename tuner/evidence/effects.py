"""What each searched setting, and each named variant of a grid, does to the score, with a 95% interval."""

import math
from typing import Any, NamedTuple

from qa import metrics
from tuner.evidence import ranking
from tuner.evidence.intervals import Interval
from tuner.evidence.standings import pool_of, runs_at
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
        points = [trial.point for trial in ranking.standing(state, rung) if trial.reference is None]
        for metric in (ranking.f1_metric(state), metrics.NLL):
            pool = pool_of(state, rung, metric, by_settings=True)
            if pool is None or math.isinf(pool.noise):
                continue
            for name, parameter in state.spec.varied.items():
                for before, after in _changes(parameter, {point[name] for point in points if name in point}):
                    found.append(Effect(name, before, after, metric, rung, pool.effect(name, before, after)))
    return found


class Variant(NamedTuple):
    name: str
    against: str
    changes: dict[str, Interval]  # by metric


def variants(state: SearchState) -> list[Variant]:
    """Each later reference of a grid against its first, after the whole budget. One seed gives no interval."""
    if not state.spec.grid or not state.spec.references:
        return []
    budget, (first, *others) = state.spec.budget, state.spec.references
    keys = {runs[0].reference: key for key, runs in runs_at(state, budget).items()}
    pools = {metric: pool_of(state, budget, metric, False) for metric in (ranking.f1_metric(state), metrics.NLL)}
    known = {metric: pool for metric, pool in pools.items() if pool and math.isfinite(pool.noise)}
    return [
        Variant(name, first, {metric: pool.difference(keys[name], keys[first]) for metric, pool in known.items()})
        for name in others
        if known and name in keys and first in keys
    ]


def _changes(parameter: Parameter, tried: set[Any]) -> list[tuple[Any, Any]]:
    """From the lowest number tried to the highest; or from the first choice to each other one."""
    if parameter.ordered:
        return [(min(tried), max(tried))] if len(tried) > 1 else []
    values = [value for value in parameter.values if value in tried]
    return [(values[0], value) for value in values[1:]]
