"""Fitting a model's confidence to labelled questions, and measuring how far it can be trusted."""

import numpy as np

from qa.runtime.confidence import Calibration, features, logistic
from qa.scoring.predictions import Predictions

PRIOR = 0.25  # how strongly weights are held to the network's own probabilities; it matters only with few questions
FEWEST = 20  # questions to fit on
BINS = 10
LEVELS = (0, 50, 70, 80, 90)  # of confidence, in percent


def fit(found: Predictions) -> Calibration | None:
    """Right means an exact match. None if there are too few questions."""
    if len(found.ids) < FEWEST:
        return None
    assert found.evidence is not None
    inputs, own = features(found.margins, found.evidence), Calibration.unfitted(abstains=True)
    answerable, exact = found.of_abstaining[:, 0] == 0, found.matches(None)[:, 0]
    return Calibration(
        _regress(inputs, answerable, own.has_answer, lowest=None),
        _regress(inputs[answerable], exact[answerable], own.is_span, lowest=0.0),
    )


def _regress(inputs: np.ndarray, right: np.ndarray, prior: object, lowest: float | None) -> list[float]:
    """Logistic regression. With the last weight at least zero, a likelier span never gets less confidence."""
    from scipy.optimize import minimize

    centre = np.array(prior)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds, moved = inputs @ weights, weights - centre
        value = (np.logaddexp(0, odds) - right * odds).sum() + PRIOR / 2 * moved @ moved
        return value, (logistic(odds) - right) @ inputs + PRIOR * moved

    bounds = [(None, None), (None, None), (lowest, None)]
    return minimize(loss, centre, jac=True, method="L-BFGS-B", bounds=bounds).x.round(4).tolist()


def expected_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The mean gap between confidence and the share that is right, over equally wide bins of confidence."""
    gaps = np.bincount(np.minimum(confidence * BINS, BINS - 1).astype(int), confidence - right)
    return float(np.abs(gaps).sum() / len(confidence))


def scores(found: Predictions, threshold: float | None, calibration: Calibration | None) -> dict[str, float]:
    """The calibration error of all replies, and what answering only at each level of confidence would give."""
    assert found.evidence is not None
    calibration = calibration or Calibration.unfitted(abstains=threshold is not None)
    answered, right = found.answered(threshold), found.matches(threshold)[:, 0]
    answering = calibration.of_answering(found.margins, found.evidence)
    confidence = np.where(answered, answering * calibration.of_span(found.margins, found.evidence), 1 - answering)
    measured = {"calibration_error": expected_error(confidence, right)}
    for level in LEVELS:
        sure = answered & (confidence >= level / 100)
        measured[f"sure_{level}_coverage"] = 100 * float(sure.mean())
        if sure.any():
            measured[f"sure_{level}_precision"] = 100 * float(right[sure].mean())
            measured[f"sure_{level}_confidence"] = 100 * float(confidence[sure].mean())
    return measured


def table(measured: dict[str, float]) -> list[str]:
    """The `sure_*` scores, for a person."""
    lines = ["Answering only when   Questions answered   Answers exactly right   Mean confidence"]
    for level in LEVELS:
        values = (measured.get(f"sure_{level}_{name}") for name in ("coverage", "precision", "confidence"))
        covered, right, sure = ("-" if value is None else f"{value:.1f}%" for value in values)
        lines.append(f"{f'{level}% sure' if level else 'it has an answer':<19}{covered:>21}{right:>24}{sure:>18}")
    return lines
