"""How far a mean over questions could move if other questions of the same kind were asked."""

import math

import numpy as np
from scipy.special import stdtrit

RESAMPLES = 1000
UPPER = 0.975


def over_questions(values: np.ndarray, paragraphs: np.ndarray) -> float:
    """Half of a 95% interval. Whole paragraphs are resampled, since their questions succeed and fail together."""
    _, paragraph, sizes = np.unique(paragraphs, return_inverse=True, return_counts=True)
    if (count := len(sizes)) < 2:
        return math.inf
    sums = np.bincount(paragraph, values)
    drawn = np.random.RandomState(0).randint(count, size=(RESAMPLES, count), dtype=np.int32)
    error = (sums[drawn].sum(1) / sizes[drawn].sum(1)).std() * math.sqrt(count / (count - 1))
    return float(stdtrit(count - 1, UPPER) * error)


def score_intervals(matches: np.ndarray, paragraphs: np.ndarray) -> dict[str, float]:
    """The bounds of EM and F1, from `Predictions.matches`."""
    bounds: dict[str, float] = {}
    for name, values in zip(("exact", "f1"), 100 * matches.T, strict=True):
        mean, half = float(values.mean()), over_questions(values, paragraphs)
        bounds |= {f"{name}_low": max(0.0, mean - half), f"{name}_high": min(100.0, mean + half)}
    return bounds
