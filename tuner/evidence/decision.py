"""The search's own answer, worked out once from its trials and its race."""

import functools
import math
from dataclasses import dataclass

from tuner.evidence import ranking
from tuner.evidence.effects import Effect, effects
from tuner.evidence.intervals import Interval
from tuner.evidence.standings import Candidate, Standings
from tuner.evidence.verdict import Verdict, judge
from tuner.history.events import Criterion
from tuner.history.state import SearchState
from tuner.history.trial import Trial


@dataclass(frozen=True, eq=False)
class Decision:
    verdict: Verdict
    choice: Candidate | None  # there is one as soon as a trial has finished, whatever the verdict
    rival: Candidate | None  # the closest
    standings: Standings  # at the whole budget
    front_standings: Standings  # the same, unless too few trials have finished to make a front

    @property
    def trial(self) -> Trial | None:
        return self.choice.trial if self.choice else None

    @property
    def run(self) -> Trial | None:
        """The one that `best/` holds. A sampled trial had some value of each tuned setting, and its race the best."""
        if self.choice and self.choice.fresh and self.choice.trial.tuned and not self.choice.trial.reference:
            return ranking.by_quality(self.standings.state, self.choice.fresh, self.standings.rung)[0]
        return self.trial

    @property
    def criterion(self) -> Criterion:
        return self.standings.criterion

    @property
    def lead(self) -> Interval | None:
        """The choice's F1 minus the rival's."""
        return self.standings.lead(self.choice, self.rival) if self.choice and self.rival else None

    @property
    def best_searched(self) -> Candidate | None:
        """The best that is not a reference."""
        return next(iter(self.standings.searched), None)

    @property
    def smallest(self) -> Candidate | None:
        """The cheapest within the margin of the best."""
        return self.standings.smallest_near(self.standings.ranked)

    @property
    def smallest_searched(self) -> Candidate | None:
        """The cheapest within the margin of `best_searched`, references aside."""
        return self.standings.smallest_near(self.standings.searched)

    @property
    def front(self) -> list[Trial]:
        return [each.trial for each in self.front_standings.front()]

    @property
    def front_rung(self) -> int:
        return self.front_standings.rung

    @functools.cached_property
    def effects(self) -> list[Effect]:
        return effects(self.standings.state)

    @property
    def seeds_to_settle(self) -> int | None:
        """About how many fresh seeds each would show the lead, or a tie, if the present estimates are right."""
        if self.verdict != "leading" or not self.choice or not self.rival or math.isinf(self.standings.noise):
            return None
        if not self.choice.trial.config.train and not self.rival.trial.config.train:
            return None
        gap = abs(self.choice.f1.mean - self.rival.f1.mean)
        needed = max(gap, self.standings.state.spec.objective.margin - gap, 1e-3)
        return math.ceil(2 * (2.8 * self.standings.noise / needed) ** 2)  # four times in five, at 95%


def decide(state: SearchState) -> Decision:
    return _decide(state, state.results_version)


@functools.lru_cache(maxsize=16)  # `compare` holds several searches at once
def _decide(state: SearchState, version: int) -> Decision:
    standings, rung = Standings(state, state.spec.budget), ranking.front_rung(state)
    complete = not any(trial.phase in ("search", "tune", "race") for trial in state.unfinished.values())
    margin = state.spec.objective.margin
    verdict, choice, rival = judge(standings.ranked, standings.lead, margin, standings.above_floor, complete)
    if choice and (kept := next((each for each in standings.ranked if each.trial is state.kept), choice)) is not choice:
        verdict, choice, rival = "none" if verdict == "none" else "leading", kept, choice
    return Decision(verdict, choice, rival, standings, standings if rung == standings.rung else Standings(state, rung))
