"""Every configuration to the full budget, seed by seed. An ablation is never pruned."""

import math

from qa.errors import UserError
from tuner.history.events import Created
from tuner.history.state import SearchState
from tuner.plans.base import InTime, Plan, Size, Workload
from tuner.spec import labels
from tuner.spec.search_spec import SearchSpec

MAX_POINTS, MAX_SEEDS = 10_000, 10  # the second is for a time budget


class Grid(Plan):
    keys = ("seeds",)

    def next_step(self, state: SearchState, in_time: InTime) -> Created | None:
        spec, number = state.spec, len(state.trials)
        if number >= spec.total_trials or not in_time(None):
            return None
        repeat, index = divmod(number, len(spec.grid))
        reference, point = spec.grid[index]
        config = spec.config(point | {"seed": spec.seed + repeat})
        return Created(trial=len(state.all_trials), reference=reference, point=point, config=config, target=spec.budget)

    def workload(self, spec: SearchSpec) -> Workload:
        references = len(spec.references) * spec.options.seeds
        return Workload(references, [spec.total_trials - references])

    def describe(self, spec: SearchSpec) -> str:
        seeds = labels.count(spec.options.seeds, "seed")
        return f"Each of {len(spec.grid)} configurations is trained on {spec.budget:,} examples, with {seeds}."

    def prepare(self, spec: SearchSpec) -> SearchSpec:
        for name, parameter in spec.space.items():
            if parameter.float:
                raise UserError(f"space.{name} is a float range, which a grid cannot run whole. List its values.")
        sizes = [
            len(each.choice) if each.choice else each.bounds[1] - each.bounds[0] + 1 for each in spec.space.values()
        ]
        if math.prod(sizes) > MAX_POINTS:
            raise UserError(f"The grid has {math.prod(sizes):,} points; the limit is {MAX_POINTS:,}. Use `plan: asha`.")
        if not spec.space and not spec.references:
            raise UserError("There is nothing to run: add a `space` or `references`.")
        fields = {name: getattr(spec, name) for name in SearchSpec.model_fields}
        return SearchSpec(**fields | {"grid": spec.expand_grid()})

    def size(self, spec: SearchSpec) -> Size:
        return Size("seeds", spec.options.seeds, 1, 2, MAX_SEEDS, spec.options.seeds + 1)
