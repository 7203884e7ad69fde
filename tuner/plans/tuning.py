"""Tuning one configuration: a grid's, or a reference. Every configuration goes through the same rounds.

The settings are taken one after another. A setting's first values are trained to a quarter of the budget, and its range
widens while the best of them lies on the edge. Those short runs only say where to look, and no choice rests on them.
The best value and its two neighbours go on to the whole budget. So do further ones, until the best there has a worse
one on each side, or the range has widened as often as it may.
"""

from collections.abc import Iterable, Iterator

from qa.config.settings import Settings
from tuner.evidence import ranking
from tuner.evidence.tuning import Sweep, sweeps
from tuner.history.events import Created, Promoted
from tuner.history.state import SearchState
from tuner.plans import limits
from tuner.plans.base import Step, Tuning
from tuner.spec.scale import MAX_WIDENINGS
from tuner.spec.search_spec import SearchSpec

Round = tuple[list[int], int]  # the steps to train, and to how many examples


def expected(spec: SearchSpec, configurations: Iterable[tuple[str | None, Settings]]) -> list[Tuning]:
    """For each that is tuned, if every range widens once."""
    found = []
    for reference, point in configurations:
        if sizes := [len(spec.scale(name, point).first) for name in spec.tuned_for(point)]:
            most = sum(sizes) + MAX_WIDENINGS * len(sizes)
            found.append(Tuning(reference, point, sum(sizes) + len(sizes), 3 * len(sizes), most))
    return found


def advance(state: SearchState, reference: str | None, point: Settings) -> Step | Settings | None:
    """The next tuning run, or the tuned values once they are known. None while it waits, or if every run failed."""
    spec = state.spec
    values: Settings = {}
    if not spec.tuned_for(point) or not limits.may_fit(state, spec.config(point)):
        return values
    for sweep in sweeps(state, reference, point):
        for steps, target in _rounds(sweep, point):
            runs = {step: sweep.runs.get(step) for step in steps}
            for step, run in runs.items():
                if run is None:
                    return _create(state, reference, point, sweep.values_at(step), target)
                if run.target < target and not run.failure:
                    return Promoted(trial=run.id, target=target, criterion=ranking.criterion(state, [run], run.target))
            if any(run and run.unfinished and target not in run.results for run in runs.values()):
                return None
        if sweep.value is None:
            return None
        values[sweep.setting] = sweep.value
    return values


def _rounds(sweep: Sweep, point: Settings) -> Iterator[Round]:
    """Each is worked out only when the last has ended, so the order in which runs end changes nothing."""
    spec, first = sweep.state.spec, range(len(sweep.scale.first))
    short, whole = spec.tuning_stops[0], spec.tuning_stops[-1]
    tried: list[int] = []

    def add(steps: list[int] | range) -> list[int]:
        before = len(tried)
        for step in steps:
            is_new = all(sweep.scale.at(step) != sweep.scale.at(other) for other in tried)
            if is_new and len(tried) < len(first) + MAX_WIDENINGS and spec.is_possible(point | sweep.values_at(step)):
                tried.append(step)
        return tried[before:]

    steps = add(first)
    while steps:
        yield steps, short
        if (best := sweep.best_of(tried, short)) is not None:
            steps = add([best - 1, best + 1])
        else:  # a rate that is too high diverges, but no value mends any other failure
            steps = add([min(tried) - 1]) if all(sweep.runs[step].failure == "diverged" for step in tried) else []
    gone_on: list[int] = []
    while True:
        stopped = [step for step in tried if step not in gone_on]
        if (best := sweep.best_of(gone_on, whole)) is None and (best := sweep.best_of(stopped, short)) is None:
            return
        around = [best, best - 1, best + 1]
        if not (steps := [step for step in around if step in stopped] + add(around)):
            return
        gone_on += steps
        yield steps, whole


def _create(state: SearchState, reference: str | None, point: Settings, values: Settings, target: int) -> Created:
    spec = state.spec
    config = spec.on_own_seed(spec.config(point | values | {"budget": spec.tuning_stops[-1]}), trial=-1)
    fields = {"phase": "tune", "reference": reference, "point": point, "tuned": values, "target": target}
    return Created(trial=len(state.all_trials), config=config, **fields)
