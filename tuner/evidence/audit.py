"""Was it safe to stop trials early? How well each rung's order foretold the next, and what the stopped ones became."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tuner.evidence import ranking
from tuner.history.state import SearchState
from tuner.history.trial import Trial

ENOUGH = 5  # trials; fewer agree perfectly by chance more than once in 25 times
TRUSTED = 0.5
LAYER_DROPOUT_PAYS = 1_500_000  # examples, in Iyer's runs


class Agreement(NamedTuple):
    rung: int
    later: int
    trials: int
    correlation: float | None  # Spearman's; None with too few trials


def agreements(state: SearchState) -> list[Agreement]:
    """Each rung with the next, and the first with the last. References, far apart and never stopped, would flatter."""
    rungs = [] if state.spec.grid else state.spec.rungs
    found = []
    for rung, later in [*pairwise(rungs), *([(rungs[0], rungs[-1])] if len(rungs) > 2 else [])]:
        trials = [trial for trial in state.reached[later] if rung in trial.results and not trial.reference]
        enough = len(trials) >= ENOUGH
        correlation = float(np.corrcoef([_places(state, trials, at) for at in (rung, later)])[0, 1]) if enough else None
        found.append(Agreement(rung, later, len(trials), correlation))
    return found


def _places(state: SearchState, trials: list[Trial], rung: int) -> list[int]:
    place = {trial.id: number for number, trial in enumerate(ranking.by_quality(state, trials, rung))}
    return [place[trial.id] for trial in trials]


def findings(state: SearchState) -> list[str]:
    lines = []
    found = agreements(state)
    for rung, later, trials, correlation in found:
        told = "too few trials to tell" if correlation is None else f"rank correlation {correlation:.2f}"
        lines.append(f"From {rung:,} to {later:,} examples: {told} ({trials} reached both).")
    first = state.spec.rungs[0]
    if any(each.rung == first and each.correlation is not None and each.correlation < TRUSTED for each in found):
        lines.append(
            f"Warning: the first rung is too early to trust. The order at {first:,} examples says little about the "
            "later one. Use a larger budget or fewer rungs."
        )
    return lines + _audited(state) if found else []


def _audited(state: SearchState) -> list[str]:
    budget = state.spec.budget
    finishers = ranking.by_quality(state, [trial for trial in state.reached[budget] if not trial.reference], budget)
    lines = [
        f"{trial.name}, stopped at {trial.audited_from:,} and then run to the end, came {place} of {len(finishers)}."
        for place, trial in enumerate(finishers, 1)
        if trial.audited_from
    ]
    if finishers and finishers[0].audited_from:
        lines.append("Warning: a stopped trial beat every promoted one, so the rungs are too early to trust.")
    lines += [
        f"{each.name} did not finish its audit." for each in state.trials if each.audited_from and each not in finishers
    ]
    return lines or ["For a direct check, `resume --set audit=2` trains two of the best stopped trials to the end."]


def layer_dropout_warning(state: SearchState) -> list[str]:
    rates = {getattr(trial.config.model, "layer_dropout", None) for trial in state.trials} - {None}
    if len(rates) < 2 or state.spec.rungs[0] >= LAYER_DROPOUT_PAYS:
        return []
    return [
        f"Iyer's paper reports that layer dropout paid only after {LAYER_DROPOUT_PAYS:,} examples. "
        f"This search did not test that, and ranks it from {state.spec.rungs[0]:,} on, which may be too early."
    ]


def examples_saved(state: SearchState) -> tuple[int, int]:
    """The examples that the search trained on, and those it would have without stopping anyone."""
    trained = sum(min(trial.examples, state.spec.budget) for trial in state.trials)
    stopped = [trial for trial in state.trials if state.outcome(trial, live=False) == "stopped"]
    return trained, trained + sum(max(0, state.spec.budget - trial.examples) for trial in stopped)
