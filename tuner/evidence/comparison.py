"""A confirmation's runs, scored on questions that chose nothing, and compared pair by pair."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from qa.data.corpus import Corpus
from qa.scoring import metrics
from qa.scoring.predictions import Predictions
from tuner.evidence.intervals import Interval, difference
from tuner.evidence.ranking import share_tokeniser
from tuner.evidence.verdict import judge
from tuner.history.corpus import question_sets
from tuner.history.events import Timed
from tuner.history.predictions import load_predictions
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.spec.objective import Objective
from tuner.storage.folder import Folder

SELECTION_ONLY = "selection questions (none were held out, so the scores are too high)"
IN_FOLDS = "questions in folds (the same that the search chose by, so the scores are a little too high)"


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
    cost: float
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


@dataclass
class Comparison:
    contenders: list[Contender]
    left_out: list[Trial]  # fewer than two of their runs finished
    questions: str  # what the held-out questions are
    paragraphs: np.ndarray
    objective: Objective
    look: int = 1  # how many confirmations of this search have scored those questions, this one included

    def __post_init__(self) -> None:
        lead = partial(self.between, metric="F1")
        self.verdict, choice, self.rival = judge(self.ranked, lead, self.objective.margin, self.above_floor)
        self.choice = choice or self.ranked[0]

    def between(self, a: Contender, b: Contender, metric: str) -> Interval:
        return difference(a.by_question[metric], b.by_question[metric], self.paragraphs)

    @cached_property
    def _abstaining(self) -> np.ndarray:
        return np.array([100 * self.contenders[0].runs[0].held_out.of_abstaining[:, 1]] * 2)

    @property
    def floor(self) -> float:
        return float(self._abstaining.mean())

    @cached_property
    def above_floor(self) -> bool:
        gains = (difference(each.by_question["F1"], self._abstaining, self.paragraphs) for each in self.contenders)
        return any(gain.low > 0 for gain in gains)

    @property
    def metric(self) -> str:
        return "F1" if self.above_floor or not share_tokeniser(each.trial for each in self.contenders) else "NLL"

    @cached_property
    def ranked(self) -> list[Contender]:
        """As in a search, one that has lost a run comes last."""
        sign = -1 if self.metric == "F1" else 1
        return sorted(self.contenders, key=lambda each: (each.lost > 0, sign * each.mean(self.metric)))

    @property
    def lead(self) -> Interval | None:
        return self.between(self.choice, self.rival, "F1") if self.rival else None


def compare(folder: Folder, state: SearchState, corpus: Corpus) -> Comparison | None:
    """None if no contender has finished on two seeds."""
    if state.confirmation is None:
        return None
    groups = [(state.all_trials[number], state.repeats[number]) for number in state.confirmation.contenders]
    return comparison_of(folder, state, corpus, groups, state.confirmed_look)


def comparison_of(
    folder: Folder, state: SearchState, corpus: Corpus, groups: list[tuple[Trial, list[Trial]]], look: int
) -> Comparison | None:
    """Each group is a trial that stands for a configuration, and that configuration's runs on fresh seeds."""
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
    for source, runs in groups:
        finished = [trial for trial in runs if budget in trial.results]
        if len(finished) < (2 if source.config.train else 1):
            left_out.append(source)
        else:
            measured = state.measured(finished[0], budget)
            alone, lost = finished[0].alone, sum(bool(trial.failure) for trial in runs)
            contenders.append(Contender(source, [*map(run, finished)], measured, state.cost(finished[0]), alone, lost))
    if not contenders:
        return None
    return Comparison(contenders, left_out, questions, split.passage_of[rows], state.spec.objective, look)
