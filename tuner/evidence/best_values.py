"""Each configuration's best values of the tuned settings, whichever plan found them."""

from typing import NamedTuple

from qa.config.schema import TrainConfig
from qa.config.settings import Settings
from tuner.evidence.decision import decide
from tuner.evidence.tuning import sweeps
from tuner.history.state import SearchState
from tuner.history.trial import Trial


class Best(NamedTuple):
    value: float
    at_edge: bool  # a better value may lie beyond those that were tried


def best_values(state: SearchState, trial: Trial, point: Settings | None = None) -> dict[str, Best]:
    """Those of a trial's configuration. For a sampled trial, they may be asked of another `point` in its place.

    A grid's trials and the references had tuning runs. For sampled trials, the fit to all runs together tells.
    """
    if not trial.tuned:
        return {}
    if trial.reference or state.spec.grid:
        edges = {each.setting for each in sweeps(state, trial.reference, trial.point) if each.at_edge}
        return {name: Best(value, name in edges) for name, value in trial.tuned.items()}
    point, pool, found = point or trial.point, decide(state).standings.pool, {}
    for name, own in trial.tuned.items():
        scale = state.spec.scale(name, point)
        position, at_edge = pool.best(point)[name] if pool and name in pool.tuned else (scale.position(own), True)
        found[name] = Best(value := scale.value(position), at_edge and not scale.is_least(value))
    return found


def values_of(best: dict[str, Best]) -> Settings:
    return {name: each.value for name, each in best.items()}


def with_values(config: TrainConfig, values: Settings) -> TrainConfig:
    for name, value in values.items():
        group, _, leaf = name.rpartition(".")
        change = {group: getattr(config, group).model_copy(update={leaf: value})} if group else {leaf: value}
        config = config.model_copy(update=change)
    return config
