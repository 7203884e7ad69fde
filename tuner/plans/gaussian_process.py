"""Gaussian-process regression, sized for a hundred trials. Axes: N known points, C candidates, D coordinates.

The kernel is Matérn 5/2, with a length for each coordinate, so that the fit finds out which settings matter.
Coordinates should run from 0 to 1, and values should have about unit spread. Far from all points, it expects zero.
"""

import numpy as np

# The priors of the logarithms of 1 / length², of the signal's variance, and of the noise's: mean and deviation.
_RELEVANCE, _SIGNAL, _NOISE = (0.0, 1.5), (0.0, 1.0), (np.log(0.1), 1.0)
_STEPS, _FIRST_STEP, _JITTER = 6, 0.5, 1e-4


def _matern(squared_distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The correlations, and their derivatives by the squared distance."""
    r = np.sqrt(5 * squared_distances)
    decay = np.exp(-r)
    return (1 + r + r * r / 3) * decay, -5 / 6 * (1 + r) * decay


def _fit(points: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A few steps from the priors towards the likeliest kernel. More would only fit the noise of so few points."""
    squares = np.square(points[:, None] - points[None])  # [N, N, D]
    mean, deviation = np.array([*[_RELEVANCE] * points.shape[1], _SIGNAL, _NOISE]).T
    logs, step, previous = mean.copy(), np.full(len(mean), _FIRST_STEP), np.zeros(len(mean))
    for _ in range(_STEPS):
        *relevance, signal, noise = np.exp(logs)
        correlation, slope = _matern(squares @ relevance)
        inverse = np.linalg.inv(signal * correlation + (noise + _JITTER) * np.eye(len(points)))
        pull = (np.outer(inverse @ values, inverse @ values) - inverse) / 2  # the likelihood's gradient by covariance
        by_kernel = [*signal * np.einsum("ij,ijd", pull * slope, squares), (pull * correlation).sum(), pull.trace()]
        gradient = by_kernel * np.exp(logs) - (logs - mean) / deviation**2
        step[gradient * previous < 0] /= 2
        logs, previous = logs + step * np.sign(gradient), gradient
    return np.exp(logs)


class GaussianProcess:
    def __init__(self, points: np.ndarray, values: np.ndarray, pending: np.ndarray) -> None:
        """`pending` points have no value yet. It takes them to turn out as expected, and is as sure near them."""
        *relevance, self._signal, noise = _fit(points, values)
        self._scales = np.sqrt(relevance)
        self._points, known = np.concatenate([points, pending]), len(points)
        covariance = self._covariance(self._points) + (noise + _JITTER) * np.eye(len(self._points))
        self._weights = np.linalg.solve(covariance[:known, :known], values)
        self._inverse = np.linalg.inv(covariance)

    def _covariance(self, candidates: np.ndarray) -> np.ndarray:
        a, b = candidates * self._scales, self._points * self._scales
        squared = np.square(a).sum(1)[:, None] + np.square(b).sum(1) - 2 * a @ b.T
        return self._signal * _matern(squared.clip(min=0))[0]

    def predict(self, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation at each of [C, D]."""
        covariance = self._covariance(candidates)
        variance = self._signal - (covariance @ self._inverse * covariance).sum(1)
        return covariance[:, : len(self._weights)] @ self._weights, np.sqrt(variance.clip(min=1e-9))
