"""Optuna's proposals. Each decision has a throwaway study, so there is no sampler state to store.

The sampler is our own, and gives the point with the greatest expected improvement, by a Gaussian process. It learns
from the order of the scores, so a wild one misleads it no more than a poor one. It leans towards the preset, less and
less as results come in (Hvarfner et al. 2022). A trade-off search has a second process for the cost, and improves the
area under the front. docs/measurements.md compares it with other samplers.
"""

import math
import random
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import RandomSampler
from optuna.trial import FrozenTrial, TrialState
from scipy.special import ndtr, ndtri

from qa.config.settings import Settings
from tuner.evidence import ranking
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.plans.gaussian_process import GaussianProcess
from tuner.plans.neighbours import coordinates, near, preset_point
from tuner.spec.search_spec import SearchSpec
from tuner.spec.space import Parameter

TRIES = 100
SHOWN = 48  # of the best trials, and as many spread over the rest, so that a long search decides as fast as a short one
CANDIDATES = 150  # in each of three lots: anywhere, near the best trials, and near the best of those candidates
CENTRES, WIDE, NARROW = 4, 0.2, 0.1
UNEXPLORED = 0.9  # the quantile of the results that is expected far from every trial; a lower one explores more
PULL = {"quality": 50.0, "tradeoff": 10.0}  # of the preset; a front must be free to reach the far sizes
FAR = 0.5  # of a setting's range; a value that is further from the preset's counts as no less likely


def suggestions(state: SearchState, seed: int) -> Iterator[Settings]:
    """Optuna's choice, and then others in case that one is passed over. There are none until it has enough results."""
    if not (ranked := _best_first(state)):
        return
    distributions = {name: _distribution(parameter) for name, parameter in state.spec.space.items()}
    study = _study(state, ranked, distributions, seed)
    for _ in range(TRIES):
        asked = study.ask(distributions)
        yield state.spec.sample(lambda name, parameter: asked.params[name])  # noqa: B023
        study.tell(asked, state=TrialState.FAIL)


def _study(
    state: SearchState, ranked: list[Trial], distributions: dict[str, BaseDistribution], seed: int
) -> optuna.Study:
    """A trial's score there is its place in `ranked`."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    spec = state.spec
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


class GaussianProcessSampler(RandomSampler):
    """It serves one decision. Asked again, it gives its next best point."""

    def __init__(self, spec: SearchSpec, distributions: dict[str, BaseDistribution], seed: int) -> None:
        super().__init__(seed)
        self._spec, self._distributions, self._random = spec, distributions, random.Random(seed)
        self._best_first: Iterator[Settings] | None = None

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return self._distributions

    def sample_relative(self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, Any]) -> Settings:
        if self._best_first is None:
            others = [each for each in study.get_trials(deepcopy=False) if each.number != trial.number]
            self._best_first = iter(self._ranked(others))
        return next(self._best_first, {})

    def _ranked(self, trials: list[FrozenTrial]) -> list[Settings]:
        spec, rng = self._spec, self._random
        done = [trial for trial in trials if trial.state == TrialState.COMPLETE]
        promise = self._promise(done, [trial.params for trial in trials if trial.state == TrialState.RUNNING])
        seen = {str(trial.params) for trial in trials}
        found: list[tuple[float, Settings]] = []

        def consider(points: list[Settings]) -> None:
            if new := {key: point for point in points if (key := str(point)) not in seen}:
                seen.update(new)
                found.extend(zip(promise([*new.values()]), new.values(), strict=True))
                found.sort(key=lambda pair: -pair[0])

        consider([spec.draw(rng) for _ in range(CANDIDATES)])
        centres = [trial.params for trial in sorted(done, key=lambda trial: trial.values[0])[:CENTRES]]
        consider([near(spec, rng.choice(centres), WIDE, rng) for _ in range(CANDIDATES)])
        centres = [point for _, point in found[:CENTRES]] or centres
        consider([near(spec, rng.choice(centres), NARROW, rng) for _ in range(CANDIDATES)])
        return [point for _, point in found]

    def _promise(self, done: list[FrozenTrial], pending: list[Settings]) -> Callable[[list[Settings]], np.ndarray]:
        """The logarithm of each point's expected improvement, less the preset's pull."""
        spec = self._spec

        def placed(points: list[Settings]) -> np.ndarray:
            return np.array([coordinates(spec, point) for point in points])

        points = placed([*(trial.params for trial in done), *pending])
        values = np.array([_normal_scores(each) for each in np.array([trial.values for trial in done]).T])
        models = [GaussianProcess(points[: len(done)], each, points[len(done) :]) for each in values]
        expected = np.column_stack([model.predict(points)[0] for model in models])
        preset, pull = placed([preset_point(spec)]), PULL[spec.options.objective] / len(done) ** 0.5

        def promise(candidates: list[Settings]) -> np.ndarray:
            places = placed(candidates)
            predictions = [model.predict(places) for model in models]
            if spec.objective.tradeoff:
                gain = _front_improvement(expected, values.max(1), *predictions)
            else:
                gain = _improvement(expected.min(), *predictions[0])
            return np.log(gain + 1e-30) - pull * np.square(places - preset).clip(max=FAR**2).sum(1)

        return promise


def _normal_scores(values: np.ndarray) -> np.ndarray:
    """Where each would lie in a normal sample, given its place. Zero is at the quantile `UNEXPLORED`."""
    ordered = np.sort(values)
    places = (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / 2  # equals share theirs
    return ndtri(places / len(values)) - ndtri(UNEXPLORED)


def _improvement(best: Any, mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """How far a normal value is expected to lie below `best`, counting those above it as zero."""
    gap = (best - mean) / deviation
    return (deviation * (gap * ndtr(gap) + np.exp(-gap * gap / 2) / np.sqrt(2 * np.pi))).clip(min=0)


def _front_improvement(
    known: np.ndarray, worst: np.ndarray, quality: tuple[np.ndarray, np.ndarray], cost: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """The area that each candidate is expected to add. What the front leaves free is a row of strips, one per step."""
    qualities, costs = np.minimum(known, worst)[np.argsort(known[:, 0])].T
    edges, heights = np.r_[qualities, worst[0]], np.r_[worst[1], np.minimum.accumulate(costs)]
    widths = np.diff(_improvement(edges[:, None], *quality), axis=0, prepend=0).clip(min=0)
    return (widths * _improvement(heights[:, None], *cost)).sum(0)
