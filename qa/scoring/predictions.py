"""A model's answers to a set of questions, their scores, and the no-answer threshold that suits them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qa.scoring import metrics
from qa.scoring.languages import ENGLISH

_LISTS, _ARRAYS = ("ids", "gold", "spans"), ("margins", "losses", "evidence")
_TRACKED = {
    "f1": metrics.F1,
    "exact": metrics.EM,
    "avna": metrics.AVNA,
    "nll": metrics.NLL,
    "HasAns_f1": metrics.HAS_ANSWER_F1,
    "NoAns_f1": metrics.NO_ANSWER_F1,
    "abstain_rate": metrics.ABSTAIN_RATE,
    "span_f1": metrics.SPAN_F1,
}
GROUPS, FOLDS = 20, 10


@dataclass(frozen=True)
class Predictions:
    """One entry per question. A threshold is the margin that a span must exceed; None means "always answer"."""

    ids: list[str]
    gold: list[list[str]]
    spans: list[str]  # the best span, whether or not the model would rather abstain
    margins: np.ndarray  # its log-odds over no answer
    losses: np.ndarray  # NaN where no window holds the gold answer
    finite: bool
    scoring: str = ENGLISH  # the language whose rules score them
    evidence: np.ndarray | None = None  # the log-odds of any answer over none; a search's files do not keep it

    def __getitem__(self, rows: np.ndarray) -> "Predictions":
        lists = {name: [getattr(self, name)[row] for row in rows] for name in _LISTS}
        arrays = {name: getattr(self, name)[rows] for name in _ARRAYS if getattr(self, name) is not None}
        return replace(self, **lists | arrays)  # type: ignore[arg-type]

    @classmethod
    def joined(cls, parts: Sequence["Predictions"]) -> "Predictions":
        lists = {name: [each for part in parts for each in getattr(part, name)] for name in _LISTS}
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _ARRAYS}
        return replace(parts[0], finite=all(part.finite for part in parts), **lists | arrays)  # type: ignore[arg-type]

    def answered(self, threshold: float | None) -> np.ndarray:
        has_span = np.array(list(map(bool, self.spans)), bool)
        return has_span & (self.margins > (-math.inf if threshold is None else threshold))

    def answers(self, threshold: float | None) -> dict[str, str]:
        answered = self.answered(threshold)
        return {key: span if yes else "" for key, span, yes in zip(self.ids, self.spans, answered, strict=True)}

    @cached_property
    def of_span(self) -> np.ndarray:
        """Each question's exact match and F1, from 0 to 1, if it is answered: [questions, 2]."""
        return np.array([metrics.match(*pair, self.scoring) for pair in zip(self.spans, self.gold, strict=True)])

    @cached_property
    def of_abstaining(self) -> np.ndarray:
        return np.array([metrics.match("", gold, self.scoring) for gold in self.gold])

    def matches(self, threshold: float | None) -> np.ndarray:
        return np.where(self.answered(threshold)[:, None], self.of_span, self.of_abstaining)

    def scores(self, threshold: float | None) -> dict[str, float]:
        """The official keys, with `nll`, `avna`, `abstain_rate` and `span_f1`."""
        gold = dict(zip(self.ids, self.gold, strict=True))
        scores = metrics.official_scores(gold, self.answers(threshold), self.scoring)
        answered, answerable = self.answered(threshold), np.array(list(map(bool, self.gold)))
        scores["avna"] = 100 * float((answered == answerable).mean())
        scores["abstain_rate"] = 100 * float((~answered).mean())
        if answerable.any():
            scores["span_f1"] = 100 * float(self.of_span[answerable, 1].mean())
        if not np.isnan(self.losses).all():
            scores["nll"] = float(np.nanmean(self.losses))
        return scores

    def dev_metrics(self, abstains: bool) -> dict[str, float]:
        """The scores under their tracked names, with no fitted threshold."""
        scores = self.scores(0.0 if abstains else None)
        return {name: scores[key] for key, name in _TRACKED.items() if key in scores}

    def fit_threshold(self) -> float:
        """The threshold with the best F1 on these questions; of equally good ones, the nearest to zero."""
        return best_threshold(self.margins, (self.of_span - self.of_abstaining)[:, 1])


def best_threshold(margins: np.ndarray, gain: np.ndarray) -> float:
    """`gain` is what each question scores when it is answered, minus what it scores when it is not."""
    usable = np.isfinite(margins)
    margins, group = np.unique(margins[usable], return_inverse=True)
    if not len(margins):
        return 0.0
    # Candidate i answers margins[i:].
    candidates = np.r_[margins[0] - 1, (margins[:-1] + margins[1:]) / 2, margins[-1] + 1]
    candidates[np.searchsorted(margins, 0.0, side="right")] = 0.0
    totals = np.r_[np.bincount(group, gain[usable])[::-1].cumsum()[::-1], 0.0]
    return float(min(candidates[totals >= totals.max() - 1e-9], key=abs))


class CrossFitted(NamedTuple):
    metrics: dict[str, float]
    # F1 minus that of always abstaining, on each of a fixed set of groups of paragraphs. Their mean is the whole gain,
    # and their spread gives its error. Subtracting two runs' gains compares the runs on the same questions.
    gains: list[float]
    matches: np.ndarray  # as `Predictions.matches` gives them


def cross_fit(found: Predictions, paragraphs: np.ndarray, abstains: bool) -> CrossFitted:
    """The score of a model with a no-answer threshold, on questions that did not choose that threshold.

    The `paragraphs`, one for each question, are dealt into folds. Each fold is answered with the threshold that is best
    on all the others. A model that never `abstains` has no threshold to fit.
    """
    group = np.unique(paragraphs, return_inverse=True)[1] % GROUPS
    answered = np.ones(len(group), bool)
    spans, silent = found.matches(None), found.of_abstaining
    for fold in np.unique(group % FOLDS) if abstains else ():
        own = group % FOLDS == fold
        answered[own] = found.margins[own] > best_threshold(found.margins[~own], (spans - silent)[~own, 1])
    matches = np.where(answered[:, None], spans, silent)
    exact, f1 = 100 * matches.T
    gain, sizes = f1 - 100 * silent[:, 1], np.bincount(group)
    gains = gain.mean() + np.bincount(group, gain - gain.mean()) / sizes.mean()  # groups differ in size
    scores = {metrics.FITTED_F1: f1, metrics.FITTED_EM: exact, metrics.FITTED_ABSTAIN_RATE: 100.0 * ~answered}
    means = {name: float(values.mean()) for name, values in scores.items()}
    return CrossFitted(means, gains.round(4).tolist(), matches)
