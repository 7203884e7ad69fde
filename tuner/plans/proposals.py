"""Proposals from Optuna's TPE.

Each comes from a throwaway study, filled from the highest rung that has enough results and seeded from the trial's
number. So scores compare only at equal budget, and there is no sampler state to store.
"""

import math
import random
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from qa.config import TrainConfig
from qa.errors import UserError
from qa.files import derive_seed
from qa.settings import Settings
from tuner.evidence import ranking
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.plans import limits, stages
from tuner.spec.space import Parameter

HISTORY = 64  # TPE sees the best few and an even spread of the rest, so a long search decides as fast as a short one
TPE_TRIES = {1: 8, 2: 24}  # by rule
BALANCED_TRIES, ADDED_TRIES, RANDOM_TRIES = 8, 100, 2000


class Proposal(NamedTuple):
    point: Settings
    config: TrainConfig
    by_optuna: bool


def propose(state: SearchState) -> Proposal:
    """A possible point that no trial has had. When a small space has none left, the least tried, on a new seed."""
    spec = state.spec
    tried = [trial.point for trial in state.trials if trial.reference is None]
    repeats: list[Settings] = []
    too_costly: list[Settings] = []
    for point, by_optuna in chain(_with_added_values(state), _candidates(state)):
        if point in repeats or point in too_costly or not spec.is_possible(point):
            continue
        if not limits.may_fit(state, spec.config(point)):
            too_costly.append(point)
        elif point in tried:
            repeats.append(point)
        else:
            return Proposal(point, spec.config(point), by_optuna)
    if not (repeats := repeats or tried or too_costly):
        raise UserError("Nearly every combination in the space is impossible. Narrow it.")
    point = min(repeats, key=tried.count)
    return Proposal(point, spec.config(point | {"seed": spec.seed + tried.count(point)}), by_optuna=False)


def _with_added_values(state: SearchState) -> Iterator[tuple[Settings, bool]]:
    """The usual candidates, with any values that a widened search has yet to try laid over them."""
    rng = random.Random(derive_seed(state.spec.seed, "added", len(state.trials)))
    if added := stages.values_to_try(state, rng):
        for point, _ in islice(_candidates(state), ADDED_TRIES):
            yield state.spec.sample(partial(_value_or_draw, point | added, rng)), False


def _value_or_draw(values: Settings, rng: random.Random, name: str, parameter: Parameter) -> Any:
    return values[name] if name in values else parameter.draw(rng)


def _candidates(state: SearchState) -> Iterator[tuple[Settings, bool]]:
    """Each with whether Optuna proposed it."""
    spec, seed = state.spec, derive_seed(state.spec.seed, "proposal", len(state.trials))
    if study := _study(state, seed):
        for _ in range(TPE_TRIES[state.rule]):
            asked = study.ask()
            yield spec.sample(partial(_suggest, state, asked)), True
            # It was passed over. Told that it was bad, TPE looks elsewhere rather than propose it again.
            if state.rule > 1:
                study.tell(asked, [math.inf] * len(study.directions))
            else:
                study.tell(asked, state=optuna.trial.TrialState.FAIL)
    rng = random.Random(seed)
    uses = Counter(pair for trial in state.trials if trial.reference is None for pair in trial.point.items())

    def least_used(name: str, parameter: Parameter) -> Any:
        """A handful of plain draws would often leave whole values untried."""
        return min((parameter.draw(rng) for _ in range(16)), key=lambda value: uses[name, value])

    for _ in range(BALANCED_TRIES):
        yield spec.sample(least_used), False
    for _ in range(RANDOM_TRIES):
        yield spec.sample(lambda name, parameter: parameter.draw(rng)), False


def _study(state: SearchState, seed: int) -> optuna.Study | None:
    """None while the first trials are being spread over the space."""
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
        distributions = {name: _distribution(state, state.spec.space[name]) for name in trial.point}
        params = {
            name: ladder.index(value) if (ladder := _ladder(state, state.spec.space[name])) else value
            for name, value in trial.point.items()
        }
        study.add_trial(optuna.trial.create_trial(params=params, distributions=distributions, values=values))
    return study


def _ranked(state: SearchState) -> list[Trial]:
    """The highest rung with enough results, best first; behind it, the trials that each lower rung stopped.

    TPE uses only this order. Shown the survivors alone, it would take the regions that lost early for unexplored.
    """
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
    """Listed numbers in order. Optuna is given their places, so that it learns from a value about its neighbours."""
    return sorted(parameter.values) if state.rule > 1 and parameter.choice and parameter.ordered else []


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
