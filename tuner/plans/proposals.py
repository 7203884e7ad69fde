"""Proposals from Optuna's TPE.

Each comes from a throwaway study, filled from the highest rung that has enough results and seeded from the trial's
number. So scores compare only at equal budget, and there is no sampler state to store.
"""

import random
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from qa.config import TrainConfig
from qa.errors import UserError
from qa.files import derive_seed
from qa.settings import Settings
from tuner.evidence import ranking
from tuner.history.state import SearchState, Trial
from tuner.spec.space import Parameter

HISTORY = 64  # TPE sees the best few and an even spread of the rest, so a long search decides as fast as a short one
TPE_TRIES, BALANCED_TRIES, RANDOM_TRIES = 8, 8, 2000


def propose(state: SearchState) -> tuple[Settings, TrainConfig]:
    """A possible point that no trial has had. When a small space has none left, the least tried, on a new seed."""
    spec = state.spec
    tried = [trial.point for trial in state.trials if trial.reference is None]
    repeats: list[Settings] = []
    for point in _candidates(state):
        if point not in repeats and spec.is_possible(point):
            if point not in tried:
                return point, spec.config(point)
            repeats.append(point)
    if not (repeats := repeats or tried):
        raise UserError("Nearly every combination in the space is impossible. Narrow it.")
    point = min(repeats, key=tried.count)
    return point, spec.config(point | {"seed": spec.seed + tried.count(point)})


def _candidates(state: SearchState) -> Iterator[Settings]:
    spec, seed = state.spec, derive_seed(state.spec.seed, "proposal", len(state.trials))
    if study := _study(state, seed):
        for _ in range(TPE_TRIES):
            asked = study.ask()
            yield spec.sample(partial(_suggest, asked))
            study.tell(asked, state=optuna.trial.TrialState.FAIL)
    rng = random.Random(seed)
    uses = Counter(pair for trial in state.trials if trial.reference is None for pair in trial.point.items())

    def least_used(name: str, parameter: Parameter) -> Any:
        """A handful of plain draws would often leave whole values untried."""
        return min((parameter.draw(rng) for _ in range(16)), key=lambda value: uses[name, value])

    for _ in range(BALANCED_TRIES):
        yield spec.sample(least_used)
    for _ in range(RANDOM_TRIES):
        yield spec.sample(lambda name, parameter: parameter.draw(rng))


def _study(state: SearchState, seed: int) -> optuna.Study | None:
    """None until a rung has `random_trials` results."""
    ranked = _ranked(state)
    if not ranked:
        return None
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    objectives = 2 if state.spec.objective.tradeoff else 1
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=1)
    study = optuna.create_study(sampler=sampler, directions=["minimize"] * objectives)
    places, best = range(len(ranked)), HISTORY // 8
    shown = [*places[:best], *places[best :: max(1, -(-len(places[best:]) // (HISTORY - best)))]]
    for place in sorted(shown, key=lambda place: ranked[place].id):
        trial = ranked[place]
        values = [place, state.cost(trial)][:objectives]
        distributions = {name: _distribution(state.spec.space[name]) for name in trial.point}
        study.add_trial(optuna.trial.create_trial(params=trial.point, distributions=distributions, values=values))
    return study


def _ranked(state: SearchState) -> list[Trial]:
    """The highest rung with enough results, best first; behind it, the trials that each lower rung stopped.

    TPE uses only this order. Shown the survivors alone, it would take the regions that lost early for unexplored.
    """
    ranked: list[Trial] = []
    for rung in reversed(state.spec.rungs):
        results = [trial for trial in ranking.standing(state, rung) if trial.reference is None]
        if ranked:
            ranked += ranking.by_quality(state, [trial for trial in results if trial.target == rung], rung)
        elif len(results) >= state.spec.options.random_trials:
            ranked = ranking.by_quality(state, results, rung)
    return ranked


def _distribution(parameter: Parameter) -> BaseDistribution:
    if parameter.choice:
        return CategoricalDistribution(parameter.choice)
    return (IntDistribution if parameter.int else FloatDistribution)(*parameter.bounds, log=parameter.log)


def _suggest(trial: optuna.Trial, name: str, parameter: Parameter) -> Any:
    if parameter.choice:
        return trial.suggest_categorical(name, parameter.choice)
    return (trial.suggest_int if parameter.int else trial.suggest_float)(name, *parameter.bounds, log=parameter.log)
