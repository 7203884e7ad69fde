"""Models of different searches, compared on the questions that both searches scored."""

import math
import statistics
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qa import metrics
from qa.cross_fitting import GROUPS, cross_fit
from qa.data.corpus import Corpus
from tuner.evidence.decision import decide
from tuner.evidence.intervals import Interval, over_groups
from tuner.evidence.standings import Candidate
from tuner.history.corpus import open_corpus, question_sets
from tuner.history.predictions import load_predictions
from tuner.history.state import SearchState
from tuner.storage.folder import Folder

Question = tuple[str, str, tuple[str, ...]]  # passage, question and answers; an id alone could be another data set's


@dataclass(frozen=True, eq=False)
class Search:
    name: str
    folder: Folder
    state: SearchState

    @cached_property
    def corpus(self) -> Corpus:
        return open_corpus(self.folder, self.state.record.corpus.fingerprint)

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
    models: tuple[Candidate, Candidate]
    scores: tuple[float, float]
    change: Interval
    questions: int
    over_seeds: bool  # false if a search has too few runs to tell how much its seeds differ


def differences(first: Search, second: Search) -> list[Difference]:
    """Of their choices, and of their best searched models if those are others. Empty if they cannot be paired."""
    ours, theirs = decide(first.state), decide(second.state)
    shared = [question for question in first.questions if question in second.questions]
    if len(shared) < GROUPS or first.corpus.info.scoring != second.corpus.info.scoring:
        return []
    roles = {(ours.best_searched, theirs.best_searched): "best searched", (ours.choice, theirs.choice): "choice"}
    found = [_difference(role, (first, second), (a, b), shared) for (a, b), role in roles.items() if a and b]
    return found[::-1]


def _difference(
    role: str, searches: tuple[Search, Search], models: tuple[Candidate, Candidate], shared: list[Question]
) -> Difference:
    (before, ours, our_error), (after, theirs, their_error) = (
        _scored(search, model, shared) for search, model in zip(searches, models, strict=True)
    )
    seeds = math.hypot(our_error, their_error)
    half = math.hypot(over_groups((theirs - ours).tolist()), seeds if math.isfinite(seeds) else 0.0)
    change = Interval(after - before, after - before - half, after - before + half)
    return Difference(role, searches, models, (before, after), change, len(shared), math.isfinite(seeds))


def _scored(search: Search, model: Candidate, shared: list[Question]) -> tuple[float, np.ndarray, float]:
    """Its fitted F1, its gains by group of paragraphs, and the error from seeds. A race's runs did not choose it."""
    numbers: dict[str, int] = {}
    paragraphs = np.array([numbers.setdefault(passage, len(numbers)) for passage, _, _ in shared])
    fits, runs = [], model.fresh or model.runs
    for run in runs:
        found = load_predictions(search.folder, run.id, "dev", search.corpus.dev)
        places = {key: place for place, key in enumerate(found.ids)}
        rows = np.array([places[search.questions[question]] for question in shared])
        fits.append(cross_fit(found[rows], paragraphs, search.corpus.info.abstains))
    f1 = statistics.fmean(fit.metrics[metrics.FITTED_F1] for fit in fits)
    return f1, np.mean([fit.gains for fit in fits], axis=0), decide(search.state).standings.seed_error(len(runs))
