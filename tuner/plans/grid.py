"""Every configuration to the full budget, seed by seed, at its own tuned values. An ablation is never pruned."""

import math
from collections import defaultdict
from operator import itemgetter

from qa.system.errors import UserError
from tuner.evidence.readings import compared, readings
from tuner.history.events import Created, Phase, Promoted
from tuner.history.state import SearchState
from tuner.history.trial import configuration_of
from tuner.plans import stages, tuning
from tuner.plans.base import InTime, Plan, Size, Step, Workload, repeated
from tuner.spec import labels
from tuner.spec.search_spec import SearchSpec

MAX_POINTS, MAX_SEEDS = 10_000, 10  # the second is for a time budget


class Grid(Plan):
    keys = ("seeds",)

    def next_step(self, state: SearchState, in_time: InTime) -> Step | None:
        """All tuning comes first, and the readings last. A grid that has no trial yet runs over its time."""
        if promotion := stages.catch_up(state, state.trials, in_time):
            return promotion
        if state.trials and not in_time(None):
            return None
        spec, runs, due = state.spec, defaultdict(list), []
        for trial in state.trials:
            runs[trial.configuration].append(trial)
        for reference, point in spec.grid:
            own = runs[configuration_of(reference, point)]
            tuned = own[0].tuned if own else tuning.advance(state, reference, point)
            if isinstance(tuned, Created | Promoted):
                return tuned
            if tuned is not None and len(own) < spec.runs_of(point):
                due.append((len(own), reference, point, tuned))
        if not due:
            return _for_a_reading(state)
        repeat, reference, point, tuned = min(due, key=itemgetter(0))
        config = spec.config(point | tuned | {"seed": spec.seed + repeat})
        fields = {"reference": reference, "point": point, "tuned": tuned, "config": config}
        return Created(trial=len(state.all_trials), target=spec.budget, **fields)

    def workload(self, spec: SearchSpec) -> Workload:
        references = sum(map(spec.runs_of, spec.references.values()))
        at_rungs = [spec.total_trials - references] * len(spec.rungs)
        return Workload(references, at_rungs, 0, tuning.expected(spec, spec.grid), _reading_runs(spec))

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


def _reading_runs(spec: SearchSpec) -> list[tuple[str | None, ...]]:
    """At most: any change to the model is taken to change its cost, and no two sides to share their best values."""
    if not spec.tune or not (sides := compared(spec)) or not spec.is_trained(sides[0][1]):
        return []
    (first, ours), *others = sides
    runs: list[tuple[str | None, ...]] = []
    for name, theirs in (side for side in others if spec.is_trained(side[1])):
        if spec.tuned_for(theirs):
            runs.append((name,))
        differences = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
        if any(key == "preset" or key.startswith("model.") for key in differences):
            runs.append((first, name))
    return runs * spec.options.seeds


def _for_a_reading(state: SearchState) -> Created | None:
    """A side that the grid's own runs do not serve is trained on the grid's seeds."""
    for reading in readings(state) if state.spec.tune else ():
        for side in (reading.first, reading.other):
            if not side.is_own(state) and (repeat := len(side.runs(state))) < state.spec.options.seeds:
                phase: Phase = "shared" if reading.name == "shared" else "equal_cost"
                source, seed = side.candidate.trial, state.spec.seed + repeat
                return repeated(state, source, phase, side.values, seed, side.examples)
    return None
