"""95% intervals, over both seeds and questions.

`difference` compares two models in a confirmation. Both answered the same questions, so their differences are
resampled, a paragraph at a time. The seeds give Welch's t interval for the models' mean scores. The two half-widths are
combined as the root of the sum of their squares. A seed's luck on single questions is in both, so that errs on the wide
side.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from qa.scoring.intervals import UPPER, over_questions


class Interval(NamedTuple):
    mean: float
    low: float
    high: float

    @property
    def clear(self) -> bool:
        return self.low > 0 or self.high < 0

    @property
    def as_score(self) -> "Interval":
        """With the ends that an F1 can have. An unknown end stays infinite."""
        return Interval(self.mean, max(0.0, self.low), min(100.0, self.high)) if math.isfinite(self.high) else self


def difference(a: np.ndarray, b: np.ndarray, paragraphs: np.ndarray) -> Interval:
    """a - b, from scores of shape [seeds, questions] with two seeds or more. Questions with a NaN are left out."""
    scored = ~(np.isnan(a).any(0) | np.isnan(b).any(0))
    if not scored.any():
        return Interval(0.0, -math.inf, math.inf)
    a, b = a[:, scored], b[:, scored]
    gaps = a.mean(0) - b.mean(0)
    mean, half = float(gaps.mean()), math.hypot(over_questions(gaps, paragraphs[scored]), _over_seeds(a, b))
    return Interval(mean, mean - half, mean + half)


def upper_for(tests: int) -> float:
    """The quantile at which each of so many intervals ends, for all of them together to hold 95% of the time."""
    return 1 - (1 - UPPER) / tests


def paired_difference(a: np.ndarray, b: np.ndarray, paragraphs: np.ndarray, tests: int) -> Interval:
    """As `difference`, for models on the same seeds, and as one of so many tests. An untrained one has one row."""
    scored = ~np.isnan(gaps := a - b).any(0)
    if (groups := len(np.unique(paragraphs[scored]))) < 2:
        return Interval(float(gaps[:, scored].mean()) if groups else 0.0, -math.inf, math.inf)
    gaps, seeds, upper = gaps[:, scored], len(gaps), upper_for(tests)
    over_seeds = stdtrit(seeds - 1, upper) * gaps.mean(1).std(ddof=1) / math.sqrt(seeds) if seeds > 1 else 0.0
    wider = stdtrit(groups - 1, upper) / stdtrit(groups - 1, UPPER)
    mean, half = float(gaps.mean()), math.hypot(over_seeds, wider * over_questions(gaps.mean(0), paragraphs[scored]))
    return Interval(mean, mean - half, mean + half)


def _over_seeds(a: np.ndarray, b: np.ndarray) -> float:
    variances = [each.mean(1).var(ddof=1) / len(each) for each in (a, b)]
    if sum(variances) < 1e-24:
        return 0.0
    freedom = sum(variances) ** 2 / (variances[0] ** 2 / (len(a) - 1) + variances[1] ** 2 / (len(b) - 1))
    return float(stdtrit(freedom, UPPER) * math.sqrt(sum(variances)))


def around(mean: float, error: float, freedom: float) -> Interval:
    """Student's t interval. An error that is unknown makes it infinite."""
    half = float(stdtrit(freedom, UPPER)) * error if math.isfinite(error) else math.inf
    return Interval(mean, mean - half, mean + half)


def over_groups(values: Sequence[float]) -> float:
    """The half-width for the mean of these values, one from each group of paragraphs."""
    if (count := len(values)) < 2:
        return math.inf
    mean = sum(values) / count
    return around(0, math.sqrt(sum((value - mean) ** 2 for value in values) / (count - 1) / count), count - 1).high
