"""Every configuration to the full budget, seed by seed. An ablation is never pruned."""

from tuner.events import Created
from tuner.state import SearchState


def next_decision(state: SearchState) -> Created | None:
    spec, number = state.spec, len(state.trials)
    if number >= spec.total_trials:
        return None
    repeat, index = divmod(number, len(spec.grid))
    reference, point = spec.grid[index]
    config = spec.config(point | {"seed": spec.seed + repeat})
    return Created(trial=number, reference=reference, point=point, config=config, target=spec.budget)
