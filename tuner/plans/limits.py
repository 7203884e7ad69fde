"""Costs that must be known before training, whatever the plan: a new shape of model is measured first."""

import random
from typing import NamedTuple

from qa.config.schema import TrainConfig
from tuner.history.events import Created
from tuner.history.state import SearchState

AT_ONCE, DRAWS = 48, 300
MAX_OVER = 256  # shapes found to be over a limit, after which a search stops measuring new ones


class Measure(NamedTuple):
    """A step that trains nothing. The worker's answers are journalled as `Measured` events."""

    configs: tuple[TrainConfig, ...]


def admit(state: SearchState, step: Created) -> Created | Measure:
    """The trial with its costs, and marked if they break a limit; or a request to measure them."""
    objective = state.spec.objective
    if not objective.to_measure:
        return step
    if (measured := state.shapes.get(objective.shape_of(step.config))) is None:
        return Measure(_unmeasured(state, step.config))
    return step.model_copy(update={"costs": measured.costs, "over_limit": measured.over_limit})


def may_fit(state: SearchState, config: TrainConfig) -> bool:
    """False for a configuration that is not worth proposing."""
    if not state.spec.objective.to_measure:
        return True
    if measured := state.shapes.get(state.spec.objective.shape_of(config)):
        return measured.over_limit is None
    return sum(bool(each.over_limit) for each in state.shapes.values()) < MAX_OVER


def _unmeasured(state: SearchState, first: TrainConfig) -> tuple[TrainConfig, ...]:
    """Measuring needs an idle cluster, so the shapes that are likely to be proposed later come along."""
    spec, rng = state.spec, random.Random(len(state.shapes))
    drawn = [spec.draw(rng) for _ in range(DRAWS if spec.space else 0)]
    points = [own for _, own in spec.grid] or [*spec.references.values(), *drawn]
    shapes = {spec.objective.shape_of(first): first}
    for config in (spec.config(point) for point in points if spec.is_possible(point)):
        if len(shapes) == min(AT_ONCE, 3 * spec.total_trials):
            break
        if (shape := spec.objective.shape_of(config)) not in state.shapes:
            shapes.setdefault(shape, config)
    return tuple(shapes.values())
