"""Optuna's proposals. Each decision has a throwaway study, so there is no sampler state to store."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from qa.config.settings import Settings
from tuner.evidence import ranking
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.plans.sampler import GaussianProcessSampler
from tuner.spec.space import Parameter

TRIES = 100
SHOWN = 48  # of the best trials, and as many spread over the rest, so that a long search decides as fast as a short one


def suggestions(state: SearchState, seed: int) -> Iterator[Settings]:
    """Optuna's choice, and then others in case that one is passed over. There are none until it has enough results."""
    if not (ranked := _best_first(state)):
        return
    study = _study(state, ranked, seed)
    for _ in range(TRIES):
        asked = study.ask()
        yield state.spec.sample(partial(_suggest, asked))
        study.tell(asked, state=TrialState.FAIL)


def _study(state: SearchState, ranked: list[Trial], seed: int) -> optuna.Study:
    """A trial's score there is its place in `ranked`."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    spec = state.spec
    distributions = {name: _distribution(parameter) for name, parameter in spec.space.items()}
    sampler = GaussianProcessSampler(spec, distributions, seed)
    study = optuna.create_study(sampler=sampler, directions=["minimize"] * (2 if spec.objective.tradeoff else 1))

    def add(trial: Trial, **outcome: Any) -> None:
        own = {name: distributions[name] for name in trial.point}
        study.add_trial(optuna.trial.create_trial(params=trial.point, distributions=own, **outcome))

    places = range(len(ranked))
    shown = [*places[:SHOWN], *places[SHOWN :: max(1, math.ceil(len(places[SHOWN:]) / SHOWN))]]
    for place in sorted(shown, key=lambda place: ranked[place].id):
        add(ranked[place], values=[place, state.cost(ranked[place])] if spec.objective.tradeoff else [place])
    waiting = [trial for trial in state.trials if trial.unfinished and not trial.reference and not trial.results]
    for trial in waiting[-SHOWN:]:
        add(trial, state=TrialState.RUNNING)
    return study


def _best_first(state: SearchState) -> list[Trial]:
    """In the order of the first rung. Those that reached a higher one share out their places by its order.

    So scores compare only at equal budget, and yet every rung counts. Trials that diverged come last.
    """
    spec, sampled = state.spec, [trial for trial in state.trials if trial.reference is None]
    ranked: list[Trial] = []
    for rung in spec.rungs:
        order = ranking.by_quality(state, [each for each in ranking.standing(state, rung) if not each.reference], rung)
        reached, successors = {trial.id for trial in order}, iter(order)
        ranked = [next(successors) if trial.id in reached else trial for trial in ranked] or order
    if len(sampled) < spec.options.random_trials or len(ranked) < min(2, spec.options.random_trials):
        return []
    diverged = [trial for trial in sampled if trial.failure == "diverged"]
    return ranked + [trial for trial in diverged if trial.results or not spec.objective.tradeoff]  # it needs a cost


def _distribution(parameter: Parameter) -> BaseDistribution:
    if parameter.choice:
        return CategoricalDistribution(parameter.choice)
    return (IntDistribution if parameter.int else FloatDistribution)(*parameter.bounds, log=parameter.log)


def _suggest(trial: optuna.Trial, name: str, parameter: Parameter) -> Any:
    if parameter.choice:
        return trial.suggest_categorical(name, parameter.choice)
    return (trial.suggest_int if parameter.int else trial.suggest_float)(name, *parameter.bounds, log=parameter.log)
