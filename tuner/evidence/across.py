"""Models of different searches, compared on the questions that both searches scored."""

import math
import statistics
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qa.scoring import metrics
from qa.scoring.predictions import GROUPS, cross_fit
from tuner.evidence.decision import decide
from tuner.evidence.findings import Findings
from tuner.evidence.intervals import Interval, over_groups
from tuner.history.corpus import question_sets
from tuner.history.predictions import load_predictions
from tuner.history.trial import Trial

Question = tuple[str, str, tuple[str, ...]]  # passage, question and answers; an id alone could be another data set's


class Search(Findings):
    @property
    def name(self) -> str:
        return str(self.folder).rstrip("/")

    def runs_of(self, trial: Trial) -> list[Trial]:
        """Those of a confirmation, or else of the race, since they did not choose it."""
        if self.comparison and (repeats := [run for run in self.state.repeats.get(trial.id, []) if run.results]):
            return repeats
        return next(each.fresh or each.runs for each in decide(self.state).standings.ranked if each.trial is trial)

    @cached_property
    def questions(self) -> dict[Question, str]:
        """The id of each question that its finished runs answered."""
        dev, rows = self.corpus.dev, question_sets(self.corpus, self.state.spec.options)["selection"]
        texts = dev.questions["text"].to_pylist()
        return {(dev.contexts[dev.passage_of[row]], texts[row], tuple(dev.answers[row])): dev.ids[row] for row in rows}


class Difference(NamedTuple):
    """The second search's model minus the first's."""

    role: str
    searches: tuple[Search, Search]
    models: tuple[Trial, Trial]
    scores: tuple[float, float]
    change: Interval
    questions: int
    over_seeds: bool  # false if a search has too few runs to tell how much its seeds differ


def differences(first: Search, second: Search) -> list[Difference]:
    """Of their choices, and of their best searched models if those are others. Empty if they cannot be paired."""
    shared = [question for question in first.questions if question in second.questions]
    if len(shared) < GROUPS or first.corpus.info.scoring != second.corpus.info.scoring:
        return []
    ours, theirs = (best.trial if (best := decide(each.state).best_searched) else None for each in (first, second))
    role = "choice" if first.recommended and second.recommended else "first-ranked model"
    roles = {(ours, theirs): "best searched model", (first.choice, second.choice): role}
    found = [_difference(role, (first, second), (a, b), shared) for (a, b), role in roles.items() if a and b]
    return found[::-1]


def _difference(
    role: str, searches: tuple[Search, Search], models: tuple[Trial, Trial], shared: list[Question]
) -> Difference:
    (before, ours, our_error), (after, theirs, their_error) = (
        _scored(search, model, shared) for search, model in zip(searches, models, strict=True)
    )
    seeds = math.hypot(our_error, their_error)
    half = math.hypot(over_groups((theirs - ours).tolist()), seeds if math.isfinite(seeds) else 0.0)
    change = Interval(after - before, after - before - half, after - before + half)
    return Difference(role, searches, models, (before, after), change, len(shared), math.isfinite(seeds))


def _scored(search: Search, model: Trial, shared: list[Question]) -> tuple[float, np.ndarray, float]:
    """Its fitted F1, its gains by group of paragraphs, and the error from seeds."""
    numbers: dict[str, int] = {}
    paragraphs = np.array([numbers.setdefault(passage, len(numbers)) for passage, _, _ in shared])
    fits, runs = [], search.runs_of(model)
    for run in runs:
        found = load_predictions(search.folder, run.id, "dev", search.corpus.dev)
        places = {key: place for place, key in enumerate(found.ids)}
        rows = np.array([places[search.questions[question]] for question in shared])
        fits.append(cross_fit(found[rows], paragraphs, search.corpus.info.abstains))
    f1 = statistics.fmean(fit.metrics[metrics.FITTED_F1] for fit in fits)
    return f1, np.mean([fit.gains for fit in fits], axis=0), decide(search.state).standings.seed_error(len(runs))
