"""The search's answer, worked out once. `best/`, the API, MLflow, the terminal and the report all read it."""

from dataclasses import dataclass
from typing import Literal

from tuner.evidence import ranking
from tuner.history.events import Criterion
from tuner.history.state import SearchState, Trial

Verdict = Literal["leading", "none"]


@dataclass(frozen=True)
class Decision:
    verdict: Verdict  # none: nothing has finished, or nothing beats always abstaining
    runs: list[Trial]  # those of the chosen configuration that finished
    trial: Trial | None  # the one of them that `best/` holds
    criterion: Criterion  # what it was chosen on
    front: list[Trial]
    front_rung: int


def decide(state: SearchState) -> Decision:
    budget, (rung, front) = state.spec.budget, ranking.front(state)
    if state.spec.grid:
        runs = next(iter(ranking.ranked_groups(state)), [])
    else:
        runs = ranking.by_quality(state, state.reached[budget], budget)[:1]
    trial = next(iter(ranking.by_quality(state, runs, budget)), None)
    above = bool(runs) and ranking.clears_floor(state, ranking.mean_result(runs, budget))
    return Decision("leading" if above else "none", runs, trial, "f1" if above else "nll", front, rung)
