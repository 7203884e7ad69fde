"""Ways to search the recorded curves, one trial at a time. Each yields (run, stop) as it trains a run on to a stop."""

import random
from collections.abc import Iterator
from types import SimpleNamespace

from curves import Run
from ray.tune.schedulers import ASHAScheduler

from qa.settings import Settings
from tuner import plans
from tuner.history.record import SearchRecord
from tuner.history.state import SearchState
from tuner.spec.search_spec import SearchSpec

Steps = Iterator[tuple[Run, int]]


class RecordedSpec(SearchSpec):
    """The plan passes over impossible points, so this keeps its proposals to the recorded ones."""

    recorded: list[Settings]

    def is_possible(self, own: Settings) -> bool:
        return own in self.recorded


def ours(runs: list[Run], seed: int, record: SearchRecord) -> Steps:
    """The product's plan, which draws its own order from the seed."""
    points = [run.point for run in runs]
    fields = {name: getattr(record.spec, name) for name in SearchSpec.model_fields}
    spec = RecordedSpec(**fields | {"shared": record.spec.shared | {"seed": seed}}, recorded=points)
    state = SearchState(record.model_copy(update={"spec": spec}))
    while decision := plans.next_step(state):
        state.apply(decision)
        trial = state.trials[decision.trial]
        run = runs[points.index(trial.point)]
        for stop in state.stops_of(trial):
            if stop not in trial.results:
                state.apply(run.result(trial.id, stop))
                yield run, stop


def shuffled(runs: list[Run], seed: int) -> list[Run]:
    return random.Random(seed).sample(runs, len(runs))


def random_search(runs: list[Run], seed: int) -> Steps:
    for run in shuffled(runs, seed):
        yield run, run.budget


def stock_asha(runs: list[Run], seed: int, spec: SearchSpec, metric: str, mode: str) -> Steps:
    """Ray Tune's own scheduler, on our rungs."""
    rungs, eta = spec.rungs, spec.options.eta
    scheduler = ASHAScheduler("examples", metric, mode, max_t=rungs[-1], grace_period=rungs[0], reduction_factor=eta)
    for number, run in enumerate(shuffled(runs, seed)):
        trial = SimpleNamespace(trial_id=str(number))
        scheduler.on_trial_add(None, trial)
        for stop in rungs:
            yield run, stop
            if scheduler.on_trial_result(None, trial, run.rows[stop]) == scheduler.STOP:
                break


def top_three(runs: list[Run], seed: int, spec: SearchSpec) -> Steps:
    """All to the first rung; then the three with the lowest NLL to the end."""
    first = spec.rungs[0]
    for run in shuffled(runs, seed):
        yield run, first
    for run in sorted(runs, key=lambda run: run.rows[first]["nll"])[:3]:
        yield run, run.budget
