"""Every configuration to the full budget, seed by seed. An ablation is never pruned."""

import math
from collections import Counter

from qa.system.errors import UserError
from tuner.history.events import Created
from tuner.history.state import SearchState
from tuner.plans import stages
from tuner.plans.base import InTime, Plan, Size, Step, Workload
from tuner.spec import labels
from tuner.spec.search_spec import SearchSpec

MAX_POINTS, MAX_SEEDS = 10_000, 10  # the second is for a time budget


class Grid(Plan):
    keys = ("seeds",)

    def next_step(self, state: SearchState, in_time: InTime) -> Step | None:
        spec = state.spec
        if promotion := stages.catch_up(state, state.trials, in_time):
            return promotion
        if len(state.trials) >= spec.total_trials or not in_time(None):
            return None
        runs = Counter(trial.reference or frozenset(trial.point.items()) for trial in state.trials)
        counts = [runs[reference or frozenset(point.items())] for reference, point in spec.grid]
        due = [place for place, (_, own) in enumerate(spec.grid) if not counts[place] or spec.is_trained(own)]
        place = min(due, key=counts.__getitem__)
        repeat, (reference, point) = counts[place], spec.grid[place]
        config = spec.config(point | {"seed": spec.seed + repeat})
        return Created(trial=len(state.all_trials), reference=reference, point=point, config=config, target=spec.budget)

    def workload(self, spec: SearchSpec) -> Workload:
        references = sum(map(spec.runs_of, spec.references.values()))
        return Workload(references, [spec.total_trials - references] * len(spec.rungs))

    def describe(self, spec: SearchSpec) -> str:
        seeds = labels.count(spec.options.seeds, "seed")
        trained = sum(spec.is_trained(own) for _, own in spec.grid)
        which = f"Each of {trained} configurations" if trained > 1 else "One configuration"
        return f"{which} is trained on {spec.budget:,} examples, with {seeds}." if trained else "Nothing is trained."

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
        return spec.replaced(grid=spec.expand_grid())

    def size(self, spec: SearchSpec) -> Size:
        return Size("seeds", spec.options.seeds, 1, 2, MAX_SEEDS, spec.options.seeds + 1)
