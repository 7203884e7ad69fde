"""The score of a model with a no-answer threshold, on questions that did not choose that threshold.

The paragraphs are dealt into folds. Each fold is answered with the threshold that is best on all the others.
"""

from typing import NamedTuple

import numpy as np

from qa.scoring import metrics
from qa.scoring.predictions import Predictions, best_threshold

GROUPS, FOLDS = 20, 10


class CrossFitted(NamedTuple):
    metrics: dict[str, float]
    # F1 minus that of always abstaining, on each of a fixed set of groups of paragraphs. Their mean is the whole gain,
    # and their spread gives its error. Subtracting two runs' gains compares the runs on the same questions.
    gains: list[float]


def cross_fit(found: Predictions, paragraphs: np.ndarray, abstains: bool) -> CrossFitted:
    """`paragraphs` gives each question's paragraph. A model that never `abstains` has no threshold to fit."""
    group = np.unique(paragraphs, return_inverse=True)[1] % GROUPS
    answered = np.ones(len(group), bool)
    spans, silent = found.matches(None), found.of_abstaining
    for fold in np.unique(group % FOLDS) if abstains else ():
        own = group % FOLDS == fold
        answered[own] = found.margins[own] > best_threshold(found.margins[~own], (spans - silent)[~own, 1])
    exact, f1 = 100 * np.where(answered[:, None], spans, silent).T
    gain, sizes = f1 - 100 * silent[:, 1], np.bincount(group)
    gains = gain.mean() + np.bincount(group, gain - gain.mean()) / sizes.mean()  # groups differ in size
    scores = {metrics.FITTED_F1: f1, metrics.FITTED_EM: exact, metrics.FITTED_ABSTAIN_RATE: 100.0 * ~answered}
    return CrossFitted({name: float(values.mean()) for name, values in scores.items()}, gains.round(4).tolist())
