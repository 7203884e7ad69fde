"""The probability that a reply is right: that the question has an answer, times that this span is it.

Each factor is a logistic function of the network's own odds. `qa.scoring.calibration` fits their weights.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_SUREST = 12.0  # log-odds; beyond them, a few questions would decide a fit


class Calibration(NamedTuple):
    """The weights of `features`, for each factor."""

    has_answer: Sequence[float]
    is_span: Sequence[float]

    @classmethod
    def unfitted(cls, abstains: bool) -> "Calibration":
        """The network's own probabilities. One that never abstains takes every question to have an answer."""
        return cls((0.0, 1.0, 0.0) if abstains else (_SUREST, 0.0, 0.0), (0.0, 0.0, 1.0))

    def of_answering(self, best_margin: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        return logistic(features(best_margin, evidence) @ self.has_answer)

    def of_span(self, margin: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """Given that there is an answer."""
        return logistic(features(margin, evidence) @ self.is_span)


@np.errstate(all="ignore")
def features(margin: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """[N, 3]: one; the log-odds that there is an answer; and those of this span over all others."""
    share = np.minimum(margin - evidence, 0)
    odds = np.stack([np.ones_like(share), evidence + np.zeros_like(share), share - np.log(-np.expm1(share))], axis=-1)
    return np.fmin(np.fmax(odds, -_SUREST), _SUREST)


def logistic(odds: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -odds))
