"""Which point to train next.

The first ones are spread over the space or lie near the preset, and Optuna gives the rest. Each is seeded from the
trial's number, so the same journal always leads to the same one.
"""

import random
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from qa.config.schema import TrainConfig
from qa.config.settings import Settings
from qa.system.errors import UserError
from qa.system.files import derive_seed
from tuner.history.state import SearchState
from tuner.plans import limits, stages
from tuner.plans.neighbours import near, preset_point
from tuner.plans.sampler import suggestions
from tuner.spec.space import Parameter

NEAR_TRIES, BALANCED_TRIES, ADDED_TRIES, RANDOM_TRIES = 8, 8, 100, 2000
NEAR, FIRST = 0.15, 8  # of each setting's range; the trials of which half begin near the preset


class Proposal(NamedTuple):
    point: Settings
    config: TrainConfig
    by_optuna: bool


def propose(state: SearchState) -> Proposal:
    """A possible point that no trial has had. When a small space has none left, the least tried, on a new seed."""
    spec = state.spec
    tried = [trial.point for trial in state.trials if trial.reference is None]
    repeats: list[Settings] = []
    too_costly: list[Settings] = []
    for point, by_optuna in chain(_with_added_values(state), _candidates(state)):
        if point in repeats or point in too_costly or not spec.is_possible(point):
            continue
        if not limits.may_fit(state, spec.config(point)):
            too_costly.append(point)
        elif point in tried:
            repeats.append(point)
        else:
            return Proposal(point, spec.config(point), by_optuna)
    if not (repeats := repeats or tried or too_costly):
        raise UserError("Nearly every combination in the space is impossible. Narrow it.")
    point = min(repeats, key=tried.count)
    return Proposal(point, spec.config(point | {"seed": spec.seed + tried.count(point)}), by_optuna=False)


def _with_added_values(state: SearchState) -> Iterator[tuple[Settings, bool]]:
    """The usual candidates, with any values that a widened search has yet to try laid over them."""
    rng = random.Random(derive_seed(state.spec.seed, "added", len(state.trials)))
    if added := stages.values_to_try(state, rng):
        for point, _ in islice(_candidates(state), ADDED_TRIES):
            yield state.spec.draw(rng, point | added), False


def _candidates(state: SearchState) -> Iterator[tuple[Settings, bool]]:
    """Each with whether Optuna proposed it."""
    spec, seed = state.spec, derive_seed(state.spec.seed, "proposal", len(state.trials))
    for point in suggestions(state, seed):
        yield point, True
    rng = random.Random(seed)
    for point in _near_preset(state, rng):
        yield point, False
    uses = Counter(pair for trial in state.trials if trial.reference is None for pair in trial.point.items())

    def least_used(name: str, parameter: Parameter) -> Any:
        """A handful of plain draws would often leave whole values untried."""
        return min((parameter.draw(rng) for _ in range(16)), key=lambda value: uses[name, value])

    for _ in range(BALANCED_TRIES):
        yield spec.sample(least_used), False
    for _ in range(RANDOM_TRIES):
        yield spec.draw(rng), False


def _near_preset(state: SearchState, rng: random.Random) -> Iterator[Settings]:
    """The preset itself, and then points near it. A trade-off search is about the whole range of sizes instead."""
    spec, sampled = state.spec, sum(trial.reference is None for trial in state.trials)
    if spec.objective.tradeoff or sampled not in range(0, FIRST, 2):
        return
    preset, references = preset_point(spec), [spec.config(own) for own in spec.references.values()]
    for spread in ([] if sampled else [0.0]) + [NEAR] * NEAR_TRIES:
        if spec.is_possible(point := near(spec, preset, spread, rng)) and spec.config(point) not in references:
            yield point
