"""Every configuration to the full budget, seed by seed. An ablation is never pruned."""

from tuner.events import Created
from tuner.plans.asha import InTime
from tuner.state import SearchState


def next_decision(state: SearchState, in_time: InTime) -> Created | None:
    spec, number = state.spec, len(state.trials)
    if number >= spec.total_trials or not in_time(None):
        return None
    repeat, index = divmod(number, len(spec.grid))
    reference, point = spec.grid[index]
    config = spec.config(point | {"seed": spec.seed + repeat})
    return Created(trial=len(state.all_trials), reference=reference, point=point, config=config, target=spec.budget)
