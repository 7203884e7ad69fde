"""Optuna's proposals. Each decision has a throwaway study, so there is no sampler state to store."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from qa.settings import Settings
from tuner.evidence import ranking
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.plans.sampler import GaussianProcessSampler
from tuner.spec.space import Parameter

TRIES = {1: 8, 2: 24, 3: 100}  # by rule
# A sampler sees the best trials and an even spread of the rest, so a long search decides as fast as a short one.
SHOWN = {1: (8, 56), 2: (8, 56), 3: (48, 48)}


def suggestions(state: SearchState, seed: int) -> Iterator[Settings]:
    """Optuna's choice, and then others in case that one is passed over. There are none until it has enough results."""
    if not (ranked := _best_first(state) if state.rule > 2 else _highest_rung_first(state)):
        return
    study = _study(state, ranked, seed)
    for _ in range(TRIES[state.rule]):
        asked = study.ask()
        yield state.spec.sample(partial(_suggest, state, asked))
        if state.rule == 2:  # told that it was bad, TPE looks elsewhere rather than propose it again
            study.tell(asked, [math.inf] * len(study.directions))
        else:
            study.tell(asked, state=TrialState.FAIL)


def _study(state: SearchState, ranked: list[Trial], seed: int) -> optuna.Study:
    """A trial's score there is its place in `ranked`."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    spec = state.spec
    distributions = {name: _distribution(state, parameter) for name, parameter in spec.space.items()}
    study = optuna.create_study(
        sampler=GaussianProcessSampler(spec, distributions, seed)
        if state.rule > 2
        else optuna.samplers.TPESampler(seed=seed, n_startup_trials=1),
        directions=["minimize"] * (1 + spec.objective.tradeoff),
    )

    def add(trial: Trial, **outcome: Any) -> None:
        params = {
            name: ladder.index(value) if (ladder := _ladder(state, spec.space[name])) else value
            for name, value in trial.point.items()
        }
        own = {name: distributions[name] for name in params}
        study.add_trial(optuna.trial.create_trial(params=params, distributions=own, **outcome))

    places, (best, rest) = range(len(ranked)), SHOWN[state.rule]
    shown = [*places[:best], *places[best :: max(1, -(-len(places[best:]) // rest))]]
    for place in sorted(shown, key=lambda place: ranked[place].id):
        add(ranked[place], values=[place, state.cost(ranked[place])] if spec.objective.tradeoff else [place])
    if state.rule > 2:
        waiting = [trial for trial in state.trials if trial.unfinished and not trial.reference and not trial.results]
        for trial in waiting[-rest:]:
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


def _highest_rung_first(state: SearchState) -> list[Trial]:
    """Rules 1 and 2: the highest rung with enough results, and behind it the trials that each lower rung stopped."""
    ranked: list[Trial] = []
    enough = dict.fromkeys(state.spec.rungs, state.spec.options.random_trials)
    if state.rule > 1 and sum(trial.reference is None for trial in state.trials) >= state.spec.options.random_trials:
        enough[state.spec.rungs[0]] = 2  # the spread trials have all begun, and need not all be waited for
    for rung in reversed(state.spec.rungs):
        results = [trial for trial in ranking.standing(state, rung) if trial.reference is None]
        if ranked:
            ranked += ranking.by_quality(state, [trial for trial in results if trial.target == rung], rung)
        elif len(results) >= enough[rung]:
            ranked = ranking.by_quality(state, results, rung)
    return ranked


def _ladder(state: SearchState, parameter: Parameter) -> list[Any]:
    """Listed numbers in order. Rule 2 gives TPE their places, so that it learns from a value about its neighbours."""
    return sorted(parameter.values) if state.rule == 2 and parameter.choice and parameter.ordered else []


def _distribution(state: SearchState, parameter: Parameter) -> BaseDistribution:
    if ladder := _ladder(state, parameter):
        return IntDistribution(0, len(ladder) - 1)
    if parameter.choice:
        return CategoricalDistribution(parameter.choice)
    return (IntDistribution if parameter.int else FloatDistribution)(*parameter.bounds, log=parameter.log)


def _suggest(state: SearchState, trial: optuna.Trial, name: str, parameter: Parameter) -> Any:
    if ladder := _ladder(state, parameter):
        return ladder[trial.suggest_int(name, 0, len(ladder) - 1)]
    if parameter.choice:
        return trial.suggest_categorical(name, parameter.choice)
    return (trial.suggest_int if parameter.int else trial.suggest_float)(name, *parameter.bounds, log=parameter.log)
