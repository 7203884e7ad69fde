"""The product's own plan and proposals, played on a table."""

import math
from collections.abc import Callable

import curves
import numpy as np
from tables import ETA, Ledger

from qa.config.schema import TrainConfig
from qa.config.settings import Settings
from qa.scoring import metrics
from tuner import plans
from tuner.history.events import AttemptEnded, Created, Evaluated, Event
from tuner.history.record import QuestionSet
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.spec.options import Options
from tuner.spec.search_spec import SearchSpec
from tuner.spec.space import Parameter


def play(state: SearchState, become: Callable[[Created], Created], run: Callable[[Trial, int], Event]) -> None:
    """One trial at a time. `become` turns a proposal into a recorded configuration, and `run` gives its result."""
    while step := plans.next_step(state):
        state.apply(become(step) if isinstance(step, Created) else step)
        trial = state.all_trials[step.trial]
        for stop in state.stops_of(trial):
            if trial.unfinished and stop not in trial.results:
                state.apply(run(trial, stop))


class _TableSpec(SearchSpec):
    """Its settings are a table's, and no model has them. With no preset, the middle of each range stands in for one."""

    def applies(self, name: str, point: Settings) -> bool:
        return True

    def settings_at(self, point: Settings) -> Settings:
        return {name: parameter.at(0.5) for name, parameter in self.space.items()} | point

    def config(self, own: Settings) -> TrainConfig:
        return TrainConfig()


def ours(ledger: Ledger) -> None:
    """The table's loss takes the place of NLL, and its cost that of FLOPs. The other options are the defaults."""
    table, rows = ledger.table, {}
    objective = "quality" if table.costs is None else "tradeoff"
    spec = _TableSpec(
        name="table",
        profile="cpu",
        options=Options(objective=objective, trials=len(table.positions), rungs=len(table.rungs), eta=ETA),
        shared={"budget": ETA ** table.rungs[-1], "seed": ledger.seed},
        space={
            name: Parameter(int=(0, levels - 1)) if levels else Parameter(float=(0, 1))
            for name, levels in table.levels.items()
        },
        references={},
        presets={},
    )

    def become(step: Created) -> Created:
        row = rows[step.trial] = ledger.nearest(np.array([spec.space[n].position(v) for n, v in step.point.items()]))
        places = zip(spec.space.items(), table.positions[row].tolist(), strict=True)
        return step.model_copy(update={"point": {name: parameter.at(place) for (name, parameter), place in places}})

    def run(trial: Trial, stop: int) -> Event:
        if math.isnan(loss := ledger.train(rows[trial.id], spec.rungs.index(stop))):
            return AttemptEnded(trial=trial.id, failure="diverged")
        cost = 1.0 if table.costs is None else float(table.costs[rows[trial.id]])
        measured = {metrics.NLL: loss, metrics.FLOPS: cost, metrics.FITTED_F1: 0, metrics.TRAIN_SPEED: 1}
        measured |= curves.UNRECORDED
        return Evaluated(
            trial=trial.id, stop=stop, examples=stop, questions="all", metrics=measured, threshold=0, accumulation=1
        )

    play(curves.new_search(spec, {"all": QuestionSet(count=1, floor=100)}), become, run)
