"""What the tests of effects show, and what they could show.

Both sides are trained on the same seeds, so the differences are taken seed by seed. With n effects tested on a search,
each interval may miss 5% / n of the time (Bonferroni), so that all of them together hold at least 95% of the time.
"""

import math
import statistics
from dataclasses import dataclass

from scipy.special import ndtri, stdtrit

from qa.data.corpus import Corpus
from tuner.evidence import ranking
from tuner.evidence.comparison import Comparison, comparison_of
from tuner.evidence.decision import decide
from tuner.evidence.intervals import Interval, paired_difference, upper_for
from tuner.history.events import EffectTest
from tuner.history.state import SearchState
from tuner.history.trial import configuration_of
from tuner.storage.folder import Folder

POWER = 0.8  # how often a difference must be found to count as detectable


@dataclass(frozen=True)
class Tested:
    test: EffectTest
    effects: int  # how many have been tested on this search, those of earlier budgets included
    is_open: bool = False  # it has runs that are yet to begin or to end
    pairs: int = 0  # the seeds on which both sides finished
    comparison: Comparison | None = None  # of the first side and the other; None with fewer than two pairs

    @property
    def level(self) -> float:
        return 2 * upper_for(self.effects) - 1

    @property
    def metric(self) -> str:
        return self.comparison.metric if self.comparison else "F1"

    @property
    def change(self) -> Interval | None:
        """The other side's score minus the first's."""
        if self.comparison is None:
            return None
        first, other = (each.by_question[self.metric] for each in self.comparison.contenders)
        if not self.test.first.config.train:
            first = first[:1]
        if not self.test.other.config.train:
            other = other[:1]
        return paired_difference(other, first, self.comparison.paragraphs, self.effects)


def tested(folder: Folder, state: SearchState, corpus: Corpus, test: EffectTest) -> Tested:
    sides = [[state.fresh_run(config) for config in side.configs(test.seeds)] for side in (test.first, test.other)]
    if any(run is None or run.unfinished for runs in sides for run in runs):
        return Tested(test, state.effects_tested, is_open=True)
    pairs = [(a, b) for a, b in zip(*sides, strict=True) if a and b and a.results and b.results]
    groups = [(runs[0], list(dict.fromkeys(runs))) for runs in zip(*pairs, strict=True)]
    comparison = comparison_of(folder, state, corpus, groups, state.looks) if len(pairs) > 1 else None
    return Tested(test, state.effects_tested, False, len(pairs), comparison)


def detectable(state: SearchState, test: EffectTest, effects: int) -> float:
    """The least difference in F1 that is likely to come out clear, by the noise that the search has seen.

    Where the sides were never trials, the two best configurations tell how much a difference varies with the questions.
    """
    standings, corpus = decide(state).standings, state.record.corpus
    if not standings.above_floor or len(standings.ranked) < 2:
        return math.inf
    sides = [configuration_of(side.reference, side.point) for side in test.sides]
    nearest = sorted(standings.ranked, key=lambda each: each.trial.configuration not in sides)[:2]
    ours, theirs = (ranking.mean_result(each.runs, standings.rung).gains for each in nearest)
    selection = state.record.questions["selection"].count
    held_out = corpus.splits["test"].questions if corpus.has_test else corpus.splits["dev"].questions - selection
    gaps = [a - b for a, b in zip(ours, theirs, strict=False)]
    if len(gaps) < 2:
        return math.inf
    questions = statistics.stdev(gaps) * math.sqrt(selection / (held_out or selection) / len(gaps))
    seeds, freedom, upper = standings.noise * math.sqrt(2 / test.seeds), test.seeds - 1, upper_for(effects)
    half = math.hypot(stdtrit(freedom, upper) * seeds, ndtri(upper) * questions)
    return half + math.hypot(stdtrit(freedom, POWER) * seeds, ndtri(POWER) * questions)
