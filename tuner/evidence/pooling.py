"""One small linear model of a score, fitted to all the runs that reached a rung.

A single run says little about its configuration, since seeds differ more than most settings do. Together, the runs say
a good deal about each setting. The model is

    score = mean + each setting's term + the configuration's own departure + the luck of a shared seed + noise.

A tuned setting adds a parabola in its position (see `spec.scale`), whose slope depends on the other settings. So its
peak may move with them, and every estimate and effect is stated at that peak.

Every term has a prior around zero, whose width is a multiple of the noise. That makes the fit a small least-squares
problem. `benchmarks/simulate.py` checks how often its intervals hold the truth.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from qa.config.settings import Settings
from tuner.evidence.intervals import Interval, around
from tuner.spec.space import Parameter

# The priors' standard deviations, in units of the noise.
MEAN = 1000.0
SLOPE = 2.0  # from a setting's lowest value to its highest
BEND = 1.0  # how far a middle value may lie from the straight line between them
DEPARTURE = 0.4  # of one configuration from the sum of its settings' terms
TILT, CURVE = 1.5, 2.0  # of a tuned setting's parabola, from the middle of its range to an end
MOVE = 1.0  # of that tilt with another setting, as a share of SLOPE. At half of this, simulated effects were biased.
LEAST_CURVE = 1.0  # a peak is placed as if its parabola fell at least so fast, or noise would chase it to an edge
SEED_LUCK, SEED_SLOPE = 0.7, 1.3  # runs that share a seed rise together, and share its liking for some values
TAILS, ROUNDS = 2, 6  # the settings' priors are Student's t, so that a large effect is hardly shrunk
PRIOR_SEEDS = 2  # how many seeds' worth of evidence SEED_SLOPE counts as
MIN_FREEDOM = 1.0  # with fewer degrees of freedom, the noise is unknown and no interval is given


class Observation(NamedTuple):
    configuration: Hashable
    point: Settings | None  # None: it shares nothing with the others but the noise, as a reference does
    seed: int
    score: float
    positions: Mapping[str, float] = {}  # of the tuned settings
    parts: Sequence[float] = ()  # its score on each group of questions, give or take what all runs share there


def _least_noise(observations: Sequence[Observation]) -> float:
    """What runs' luck on single questions alone adds to their scores. Seeds have differed by about twice this.

    A dozen sampled runs leave the fit three or four degrees of freedom, so by chance its residuals can be far smaller.
    """
    by_run = [each.parts for each in observations if each.point is not None and len(each.parts) > 1]
    if len(by_run) < 2:
        return 0.0
    parts = np.array([*zip(*by_run, strict=False)]).T
    luck = parts - parts.mean(0)
    return math.sqrt(luck.var(axis=1, ddof=1).sum() / (len(parts) - 1) / parts.shape[1])


def _terms(name: str, parameter: Parameter, point: Settings) -> list[float]:
    """One setting's columns, each scaled by its prior. They are zero where the setting does not apply."""
    if not parameter.ordered:
        return [SLOPE / math.sqrt(2) * (name in point and point[name] == each) for each in parameter.values]
    if name not in point:
        return [0.0, 0.0]
    place = parameter.position(point[name])
    return [SLOPE * (place - 0.5), BEND * 4 * place * (1 - place)]


def _row(space: Mapping[str, Parameter], point: Settings | None) -> list[float]:
    terms = [term for name, each in space.items() for term in _terms(name, each, point or {})]
    return [MEAN * (point is not None), *terms]


def novelty(space: Mapping[str, Parameter], known: Sequence[Settings], points: Sequence[Settings]) -> np.ndarray:
    """How unsure the model would be of each point's score, given one run of each known point."""
    rows = np.array([_row(space, point) for point in [*known, *points]])
    seen, asked = rows[: len(known)], rows[len(known) :]
    return (asked * np.linalg.solve(seen.T @ seen + np.eye(rows.shape[1]), asked.T).T).sum(1)


class Pool:
    def __init__(
        self,
        space: Mapping[str, Parameter],
        observations: Sequence[Observation],
        lower_is_better: bool = False,
        peaks: "Pool | None" = None,
    ) -> None:
        """`peaks` is a fit of a steadier score to the same runs, which then places the tuned settings' peaks."""
        self._space, self._sign, self.peaks = space, -1 if lower_is_better else 1, peaks
        self.tuned: dict[str, list[float]] = defaultdict(list)  # the positions that were tried
        for each in observations:
            for name, position in each.positions.items():
                self.tuned[name].append(position)
        self._index = {key: n for n, key in enumerate(dict.fromkeys(each.configuration for each in observations))}
        member = np.array([self._index[each.configuration] for each in observations])
        first, counts = np.unique(member, return_index=True, return_counts=True)[1:]
        apart = np.array([observations[row].point is None for row in first])
        settings = np.array([self._row(each.point, each.positions) for each in observations])
        luck = self._luck(observations, settings)
        centre = float(np.mean([each.score for each in observations]))
        rows = np.column_stack([settings, luck, [each.score - centre for each in observations]])
        means = np.zeros((len(counts), rows.shape[1]))
        np.add.at(means, member, rows / counts[member, None])

        # Taking part of each configuration's mean out of its runs leaves errors that are independent.
        self._trust = np.where(apart, 1.0, 1 - 1 / (1 + counts * DEPARTURE**2))  # in its own runs over the model
        whitened = rows - (1 - np.sqrt(1 - self._trust))[member, None] * means[member]
        self._fit(whitened[:, :-1], whitened[:, -1], len(observations) - int(apart.sum()), settings.shape[1])
        self.noise: float = max(self.noise, _least_noise(observations))

        at_best = [self._row_at_best(observations[row].point, observations[row].positions) for row in first]
        without_luck = np.column_stack([at_best, np.zeros((len(first), luck.shape[1]))])
        self._loadings = without_luck - self._trust[:, None] * means[:, :-1]
        self._estimates = centre + self._loadings @ self._weights + self._trust * means[:, -1]
        self._own_variance = self._trust / counts

    def _row(self, point: Settings | None, positions: Mapping[str, float]) -> list[float]:
        row, tilts = _row(self._space, point), self._tilts(point or {})
        for name, tried in self.tuned.items():
            offset = positions[name] - fmean(tried) if name in positions else 0.0
            row += [CURVE * offset**2, *(offset * tilt for tilt in tilts)]
        return row

    def _tilts(self, point: Settings) -> list[float]:
        """The columns of a parabola's slope. Those of the other settings' bends are left out."""
        terms = [_terms(name, each, point)[: 1 if each.ordered else None] for name, each in self._space.items()]
        return [TILT, *(MOVE * term for own in terms for term in own)]

    def best(self, point: Settings) -> dict[str, tuple[float, bool]]:
        """Each tuned setting's best position at this point, and whether its peak lies beyond those that were tried."""
        if self.peaks:
            return self.peaks.best(point)
        found, tilts = {}, self._tilts(point)
        begin = len(_row(self._space, point))
        for name, tried in self.tuned.items():
            curve, *weights = self._sign * self._weights[begin : (begin := begin + 1 + len(tilts))]
            fall = max(-CURVE * curve, LEAST_CURVE * self.noise, 1e-9)
            peak = fmean(tried) + float(np.dot(weights, tilts)) / (2 * fall)
            found[name] = min(max(tried), max(min(tried), peak)), not min(tried) < peak < max(tried)
        return found

    def _row_at_best(self, point: Settings | None, names: Container[str]) -> list[float]:
        best = self.best(point) if point is not None else {}
        return self._row(point, {name: position for name, (position, _) in best.items() if name in names})

    def away_from_best(self, point: Settings, name: str, position: float) -> float:
        """How the fitted score changes as one tuned setting moves from its best position to this one."""
        best = {each: place for each, (place, _) in self.best(point).items()}
        change = np.subtract(self._row(point, best | {name: position}), self._row(point, best))
        return float(change @ self._weights[: len(change)])

    @property
    def lower_is_better(self) -> bool:
        return self._sign < 0

    @property
    def has_noise(self) -> bool:
        """Whether there are runs enough to tell how much seeds differ."""
        return math.isfinite(self.noise)

    def _fit(self, design: np.ndarray, scores: np.ndarray, spare: int, terms: int) -> None:
        """Least squares with priors, a few times over. Each time, a term that has turned out large is held less."""
        gram, precision = design.T @ design, np.ones(design.shape[1])
        for _ in range(ROUNDS):
            # Not SciPy's: it wakes threads even for a small matrix, and then waits for the cores that trials hold.
            self._covariance = np.linalg.inv(gram + np.diag(precision))
            self._weights = self._covariance @ design.T @ scores
            self.freedom = float(spare - np.sum(self._covariance * gram))
            variance = float(np.square(scores - design @ self._weights).sum()) / max(self.freedom, 1e-9)
            size = self._weights**2 / max(variance, 1e-12) + self._covariance.diagonal()
            precision[1:terms] = (TAILS + 1) / (TAILS + size[1:terms])
        self.noise = math.sqrt(variance) if self.freedom >= MIN_FREEDOM - 1e-9 else math.inf

    @staticmethod
    def _luck(observations: Sequence[Observation], settings: np.ndarray) -> np.ndarray:
        """Columns for each seed that several runs share. An unshared seed's luck is simply noise."""
        seeds = np.array([each.seed for each in observations])
        shared = [seed for seed, count in Counter(seeds.tolist()).items() if count > 1]
        own = np.column_stack([np.full(len(seeds), SEED_LUCK), SEED_SLOPE / SLOPE * settings[:, 1:]])
        return np.column_stack([own[:, :0], *(own * (seeds == seed)[:, None] for seed in shared)])

    def estimate(self, configuration: Hashable) -> Interval:
        """Its mean score over seeds: its own runs, drawn towards what its settings predict."""
        n = self._index[configuration]
        return self._interval(self._estimates[n], self._loadings[n], self._own_variance[n])

    def difference(self, a: Hashable, b: Hashable) -> Interval:
        i, j = self._index[a], self._index[b]
        mean, own = self._estimates[i] - self._estimates[j], self._own_variance[i] + self._own_variance[j]
        return self._interval(mean, self._loadings[i] - self._loadings[j], own)

    def effect(self, name: str, before: Any, after: Any) -> Interval:
        """What changing one setting does to the score, with the others held and the tuned ones at their best."""
        new, old = (self._row_at_best({name: value}, self.tuned) for value in (after, before))
        change = np.subtract(new, old)
        loading = np.pad(change, (0, len(self._weights) - len(change)))
        fitted = self._interval(loading @ self._weights, loading, 0.0)
        # Shared seeds may disagree more than their prior expects. Then their spread, with that prior, sets the width.
        liking = np.r_[0, SEED_SLOPE / SLOPE * change[1:]]
        by_seed = self._weights[len(change) :].reshape(-1, len(change)) @ liking
        if (seeds := len(by_seed)) < 2:
            return fitted
        squares = PRIOR_SEEDS * self.noise**2 * (liking @ liking) + seeds * by_seed.var()
        freedom = PRIOR_SEEDS + seeds - 1
        over_seeds = around(fitted.mean, math.sqrt(squares / freedom / seeds), freedom)
        return max(fitted, over_seeds, key=lambda each: each.high)

    def _interval(self, mean: float, loading: np.ndarray, own_variance: float) -> Interval:
        spread = math.sqrt(max(0.0, loading @ self._covariance @ loading) + own_variance)
        return around(float(mean), self.noise * spread, self.freedom)
