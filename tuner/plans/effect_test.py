"""`confirm --effect`: which two configurations show an effect, and their runs on fresh seeds."""

import random
from collections.abc import Iterator
from typing import NamedTuple

from qa.config.settings import Settings
from qa.system.errors import UserError
from tuner.evidence.best_values import best_values, values_of, with_values
from tuner.evidence.decision import decide
from tuner.evidence.effects import changes_of
from tuner.history.events import Created, EffectTest, Side
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.spec import labels
from tuner.spec.search_spec import SEEDS


class Pair(NamedTuple):
    first: Side
    other: Side
    names: list[str]  # by which it may be asked for
    differences: set[str]  # every setting in which the sides differ


def next_step(state: SearchState) -> Created | None:
    for side, config in state.effect_runs_due():
        fields = {"reference": side.reference, "point": side.point, "tuned": side.tuned, "config": config}
        return Created(trial=len(state.all_trials), phase="confirm", target=state.spec.budget, **fields)
    return None


def tests_of(state: SearchState, name: str, seeds: int) -> list[EffectTest]:
    """One test, unless the setting has several effects. Pairs that differ in the least besides it stand for it."""
    searched, references = [*_of_settings(state), *_against_the_best(state)], [*_of_references(state)]
    found = [pair for pair in searched if name in pair.names]
    found = found or [pair for pair in references if name in pair.names or name in pair.differences]
    if not found:
        names = ", ".join(dict.fromkeys(each for pair in searched + references for each in pair.names))
        remedy = f"These can be tested: {names}." if names else "It has no two finished configurations to compare."
        raise UserError(f"This search has no effect of {name!r}. {remedy}")
    fewest = min(len(pair.differences) for pair in found)
    closest = [pair for pair in found if len(pair.differences) == fewest]
    return [EffectTest(name=name, first=pair.first, other=pair.other, seeds=seeds) for pair in closest]


def _against_the_best(state: SearchState) -> Iterator[Pair]:
    """A search that samples has its references in order to compare them with the best that it finds."""
    decision = decide(state)
    if state.spec.grid or decision.best_searched is None:
        return
    best = decision.best_searched.trial
    first = _side(state, labels.assignments(best.point), best, best.point)
    for trial in (each.trial for each in decision.standings.ranked if each.trial.reference):
        yield Pair(first, _side(state, trial.name, trial, trial.point), [trial.name], set())


def _of_references(state: SearchState) -> Iterator[Pair]:
    """Each against the first."""
    for pair in decide(state).standings.against_first(state.spec.references):
        first, other = (each.trial for each in pair)
        sides = [_side(state, trial.name, trial, trial.point) for trial in (first, other)]
        before, after = (side.point | side.config.settings() for side in sides)
        tuned = first.tuned.keys() & other.tuned.keys()
        differences = {name for name in before | after if before.get(name) != after.get(name)} - tuned
        written = [name for name in first.point | other.point if name in differences]
        yield Pair(sides[0], sides[1], [other.name, *written], differences)


def _of_settings(state: SearchState) -> Iterator[Pair]:
    """The values that the search's own effect compares, in the best configuration that can take both."""
    spec, ranked = state.spec, [each.trial for each in decide(state).standings.searched]
    for name, parameter in spec.varied.items():
        rungs = ([run.point for run in state.reached[rung] if not run.reference] for rung in reversed(spec.rungs))
        changes = (changes_of(parameter, {point[name] for point in points if name in point}) for points in rungs)
        for values in next(filter(None, changes), []):
            for base in ranked:
                first, other = (_changed(state, ranked, base, name, value) for value in values)
                if first and other:
                    yield Pair(first, other, [name], {name})
                    break


def _changed(state: SearchState, ranked: list[Trial], base: Trial, name: str, value: object) -> Side | None:
    """A setting that applies only once this one has changed takes its value from the best trial that has it."""
    spec = state.spec
    known = {key: each for trial in [*reversed(ranked), base] for key, each in trial.point.items()} | {name: value}
    point = spec.draw(random.Random(0), known)
    trial = next((each for each in ranked if each.point == point), None if spec.grid else base)
    if trial is None or name not in point or not spec.is_possible(point):
        return None
    return _side(state, labels.assignments({name: value}), trial, point)


def _side(state: SearchState, label: str, trial: Trial, point: Settings) -> Side:
    spec, best = state.spec, values_of(best_values(state, trial, point))
    tuned = {name: best[name] for name in spec.tuned_for(point) if name in best}
    config = trial.config if point == trial.point else spec.config(point)
    config = with_values(config, tuned | {"seed": spec.seed + SEEDS, "budget": spec.budget})
    return Side(label=label, reference=trial.reference, point=point, tuned=tuned, config=config)
