"""Other tuners, from their own packages and with their own defaults. Each searches until its ledger ends it.

All have our rungs, which they see at the times 1, ETA, ETA² and so on. Each is told the configuration that its proposal
became, and a diverged run has the table's worst loss.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import optuna
from optuna import pruners, samplers
from optuna.distributions import FloatDistribution, IntDistribution
from tables import ETA, Ledger, Table


def _scales(table: Table) -> np.ndarray:
    """A setting with few values is searched as an integer, and any other as a number from 0 to 1."""
    return np.array([(levels or 2) - 1 for levels in table.levels.values()])


def _nearest(ledger: Ledger, proposal: dict[str, Any]) -> tuple[int, dict[str, Any]]:
    table, scales = ledger.table, _scales(ledger.table)
    index = ledger.nearest(np.array([proposal[name] for name in table.levels]) / scales)
    values = zip(table.levels.items(), (table.positions[index] * scales).tolist(), strict=True)
    return index, {name: round(value) if levels else value for (name, levels), value in values}


def _run(ledger: Ledger, index: int) -> Iterator[tuple[int, float]]:
    """Train it rung by rung, for as long as the caller asks."""
    for rung in ledger.table.rungs:
        loss = ledger.train(index, rung)
        yield ETA**rung, float(np.nanmax(ledger.table.losses)) if math.isnan(loss) else loss


def _end(table: Table) -> int:
    return ETA ** table.rungs[-1]


class _OnTable(samplers.BaseSampler):
    """Another sampler, whose proposals become the table's configurations."""

    def __init__(self, inner: samplers.BaseSampler, ledger: Ledger) -> None:
        self._inner, self._ledger, self.index = inner, ledger, -1
        self.space = {
            name: IntDistribution(0, levels - 1) if levels else FloatDistribution(0, 1)
            for name, levels in ledger.table.levels.items()
        }

    def infer_relative_search_space(self, study: Any, trial: Any) -> Any:
        return self.space

    def sample_relative(self, study: Any, trial: Any, search_space: Any) -> dict[str, Any]:
        proposal = self._inner.sample_relative(study, trial, self._inner.infer_relative_search_space(study, trial))
        rest = {name: each for name, each in self.space.items() if name not in proposal}
        proposal |= {name: self.sample_independent(study, trial, name, each) for name, each in rest.items()}
        self.index, taken = _nearest(self._ledger, proposal)
        return taken

    def sample_independent(self, study: Any, trial: Any, param_name: str, param_distribution: Any) -> Any:
        return self._inner.sample_independent(study, trial, param_name, param_distribution)


def _optuna(sampler: Callable[..., samplers.BaseSampler], pruner: Callable[[int], Any] | None, ledger: Ledger) -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    table, on_table = ledger.table, _OnTable(sampler(seed=ledger.seed), ledger)
    study = optuna.create_study(
        study_name=str(ledger.seed),  # Hyperband deals trials to its brackets by this name
        sampler=on_table,
        pruner=pruner(_end(table)) if pruner else None,
        directions=["minimize"] * (1 if table.costs is None else 2),
    )
    while True:
        trial = study.ask(on_table.space)
        for time, loss in _run(ledger, on_table.index):
            if time == _end(table):
                study.tell(trial, loss if table.costs is None else [loss, float(table.costs[on_table.index])])
            elif pruner:
                trial.report(loss, time)
                if trial.should_prune():
                    study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                    break


def _at_random(ledger: Ledger) -> Iterator[int]:
    rng, table = np.random.default_rng([ledger.seed, 1]), ledger.table
    while True:
        drawn = {name: rng.integers(levels) if levels else rng.random() for name, levels in table.levels.items()}
        yield _nearest(ledger, drawn)[0]


def random_search(ledger: Ledger) -> None:
    for index in _at_random(ledger):
        ledger.train(index, ledger.table.rungs[-1])


def ray_asha(ledger: Ledger) -> None:
    from ray.tune.schedulers import ASHAScheduler

    scheduler = ASHAScheduler("time", "loss", "min", max_t=_end(ledger.table), reduction_factor=ETA)
    for index in _at_random(ledger):
        trial = SimpleNamespace(trial_id=str(index))
        scheduler.on_trial_add(None, trial)
        for time, loss in _run(ledger, index):
            if scheduler.on_trial_result(None, trial, {"time": time, "loss": loss}) == scheduler.STOP:
                break


def syne_tune(ledger: Ledger) -> None:
    """ASHA with conformal quantile regression, the best method in Salinas et al. (2023)."""
    from syne_tune.backend.trial_status import Trial
    from syne_tune.config_space import randint, uniform
    from syne_tune.optimizer.baselines import ASHACQR

    table = ledger.table
    space = {name: randint(0, levels - 1) if levels else uniform(0, 1) for name, levels in table.levels.items()}
    scheduler = ASHACQR(space, "loss", "time", _end(table), random_seed=ledger.seed, reduction_factor=ETA)
    for number in itertools.count():
        index, taken = _nearest(ledger, scheduler.suggest().config)
        trial = Trial(number, taken, datetime.now())
        scheduler.on_trial_add(trial)
        for time, loss in _run(ledger, index):
            if scheduler.on_trial_result(trial, {"time": time, "loss": loss}) == "STOP":
                break


Method = Callable[[Ledger], None]
FOR_QUALITY: dict[str, Method] = {
    "random": random_search,
    "ray_asha": ray_asha,
    "optuna_halving": partial(_optuna, samplers.TPESampler, lambda end: pruners.SuccessiveHalvingPruner(1, ETA)),
    "optuna_hyperband": partial(_optuna, samplers.TPESampler, lambda end: pruners.HyperbandPruner(1, end, ETA)),
    "syne_tune": syne_tune,
}
FOR_THE_FRONT: dict[str, Method] = {
    "random": random_search,
    "optuna_nsga2": partial(_optuna, samplers.NSGAIISampler, None),
    "optuna_tpe": partial(_optuna, samplers.TPESampler, None),
    "optuna_gp": partial(_optuna, samplers.GPSampler, None),
}
SLOW = ("syne_tune", "optuna_gp")  # they take minutes where the others take seconds
