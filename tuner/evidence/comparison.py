"""A confirmation's runs, scored on questions that chose nothing, and compared pair by pair."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qa import metrics
from qa.data.corpus import Corpus
from qa.predictions import Predictions
from tuner.evidence.intervals import Interval, difference
from tuner.evidence.ranking import share_tokeniser
from tuner.history.corpus import question_sets
from tuner.history.events import Timed
from tuner.history.predictions import load_predictions
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.spec.costs import COSTS, DEFAULT_COST
from tuner.spec.objective import Objective
from tuner.storage.folder import Folder

SELECTION_ONLY = "selection questions (none were held out, so the scores are too high)"
IN_FOLDS = "questions in folds (the same that the search chose by, so the scores are a little too high)"
SAME_SPEED = 1.25  # timings that are closer than this are within a machine's own variation


@dataclass(frozen=True)
class Run:
    threshold: float | None  # fitted on the selection questions
    held_out: Predictions
    dev: Predictions


@dataclass(frozen=True, eq=False)
class Contender:
    trial: Trial
    runs: list[Run]
    measured: dict[str, float]  # by its first run
    alone: Timed | None
    lost: int = 0  # runs that diverged or failed

    @cached_property
    def by_question(self) -> dict[str, np.ndarray]:
        """Held-out scores, each [seeds, questions]."""
        runs = self.runs if self.trial.config.train else self.runs * 2  # every seed would give it the same answers
        matches = 100 * np.array([run.held_out.matches(run.threshold) for run in runs])
        return {
            "F1": matches[..., 1],
            "EM": matches[..., 0],
            "NLL": np.array([run.held_out.losses for run in runs]),
        }

    @property
    def device(self) -> str:
        """Empty if it has not been timed."""
        return self.alone.device if self.alone else ""

    @property
    def speed(self) -> float:
        return self.alone.metrics.get(metrics.TRAIN_SPEED, 0.0) if self.alone else 0.0

    @property
    def abstain_rate(self) -> float:
        return float(np.mean([run.held_out.scores(run.threshold)["abstain_rate"] for run in self.runs]))

    def mean(self, metric: str) -> float:
        scores = self.by_question[metric]
        return math.nan if np.isnan(scores).all() else float(np.nanmean(scores))


@dataclass(frozen=True)
class Comparison:
    contenders: list[Contender]
    left_out: list[Trial]  # fewer than two of their runs finished
    questions: str  # what the held-out questions are
    paragraphs: np.ndarray
    objective: Objective

    def between(self, a: Contender, b: Contender, metric: str) -> Interval:
        return difference(a.by_question[metric], b.by_question[metric], self.paragraphs)

    @cached_property
    def _abstaining(self) -> np.ndarray:
        found = self.contenders[0].runs[0].held_out
        return np.array([[100 * metrics.match("", gold, found.scoring)[1] for gold in found.gold]] * 2)

    @property
    def floor(self) -> float:
        return float(self._abstaining.mean())

    @cached_property
    def above_floor(self) -> list[Contender]:
        gains = {
            each: difference(each.by_question["F1"], self._abstaining, self.paragraphs) for each in self.contenders
        }
        return [each for each, gain in gains.items() if gain.low > 0]

    @property
    def metric(self) -> str:
        return "F1" if self.above_floor or not share_tokeniser(each.trial for each in self.contenders) else "NLL"

    @cached_property
    def ranked(self) -> list[Contender]:
        return sorted(self.contenders, key=lambda each: each.mean(self.metric), reverse=self.metric == "F1")

    @cached_property
    def level(self) -> list[Contender]:
        """The leader, and those that are not clearly behind it."""
        leader, *others = self.ranked
        return [leader, *(each for each in others if not self.between(leader, each, self.metric).clear)]

    @cached_property
    def choice(self) -> Contender:
        """The cheapest of those: by the search's cost. FLOPs yield to measured speed where that clearly differs.

        An unsteady model is never clearly behind, so it must also clear the floor itself, and have lost no run.
        """
        sound = [each for each in self.level if each in self.above_floor] or self.above_floor or self.level
        fastest = [each for each in sound if not each.lost] or sound
        timed_alike = len({each.device for each in fastest}) == 1 and all(each.speed for each in fastest)
        if timed_alike and self.objective.cost is COSTS[DEFAULT_COST]:
            fastest = [each for each in fastest if SAME_SPEED * each.speed >= max(one.speed for one in fastest)]
        return min(fastest, key=lambda each: self.objective.cost_of(each.measured))


def compare(folder: Folder, state: SearchState, corpus: Corpus) -> Comparison | None:
    """None until some contender has finished on two seeds."""
    if state.confirmation is None:
        return None
    budget, split = state.spec.budget, corpus.test or corpus.dev
    rows, questions = np.arange(len(split)), "test questions"
    if corpus.test is None:
        held_out = np.delete(rows, question_sets(corpus, state.spec.options)["selection"])
        rows, questions = (held_out, "held-out questions") if len(held_out) else (rows, SELECTION_ONLY)
        questions = IN_FOLDS if corpus.info.folds else questions

    def run(trial: Trial) -> Run:
        dev = load_predictions(folder, trial.id, "dev", corpus.dev)
        held_out = load_predictions(folder, trial.id, "test", corpus.test) if corpus.test else dev[rows]
        return Run(trial.results[budget].threshold if corpus.info.abstains else None, held_out, dev)

    contenders, left_out = [], []
    for source in (state.all_trials[number] for number in state.confirmation.contenders):
        finished = [trial for trial in state.repeats[source.id] if budget in trial.results]
        if len(finished) < (2 if source.config.train else 1):
            left_out.append(source)
        else:
            measured = state.measured(finished[0], budget)
            alone, lost = finished[0].alone, sum(bool(trial.failure) for trial in state.repeats[source.id])
            contenders.append(Contender(source, [*map(run, finished)], measured, alone, lost))
    return (
        Comparison(contenders, left_out, questions, split.passage_of[rows], state.spec.objective)
        if contenders
        else None
    )
