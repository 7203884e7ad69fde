"""A 95% interval for the difference between two models, over both seeds and questions.

Questions: both models answered the same ones, so the differences are resampled, a paragraph at a time. Seeds: Welch's
t interval for the models' mean scores. The two half-widths add as squares. A seed's luck on single questions is in
both, so the sum errs on the wide side.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

RESAMPLES = 1000
_UPPER = 0.975


class Interval(NamedTuple):
    mean: float
    low: float
    high: float

    @property
    def clear(self) -> bool:
        return self.low > 0 or self.high < 0


def difference(a: np.ndarray, b: np.ndarray, paragraphs: np.ndarray) -> Interval:
    """a - b, from scores of shape [seeds, questions] with two seeds or more. Questions with a NaN are left out."""
    scored = ~(np.isnan(a).any(0) | np.isnan(b).any(0))
    if not scored.any():
        return Interval(0.0, -math.inf, math.inf)
    a, b = a[:, scored], b[:, scored]
    gaps = a.mean(0) - b.mean(0)
    mean, half = float(gaps.mean()), math.hypot(_over_questions(gaps, paragraphs[scored]), _over_seeds(a, b))
    return Interval(mean, mean - half, mean + half)


def _over_questions(gaps: np.ndarray, paragraphs: np.ndarray) -> float:
    _, paragraph, sizes = np.unique(paragraphs, return_inverse=True, return_counts=True)
    if (count := len(sizes)) < 2:
        return math.inf
    sums = np.bincount(paragraph, gaps)
    drawn = np.random.RandomState(0).randint(count, size=(RESAMPLES, count), dtype=np.int32)
    error = (sums[drawn].sum(1) / sizes[drawn].sum(1)).std() * math.sqrt(count / (count - 1))
    return float(stdtrit(count - 1, _UPPER) * error)


def _over_seeds(a: np.ndarray, b: np.ndarray) -> float:
    variances = [each.mean(1).var(ddof=1) / len(each) for each in (a, b)]
    if sum(variances) < 1e-24:
        return 0.0
    freedom = sum(variances) ** 2 / (variances[0] ** 2 / (len(a) - 1) + variances[1] ** 2 / (len(b) - 1))
    return float(stdtrit(freedom, _UPPER) * math.sqrt(sum(variances)))
