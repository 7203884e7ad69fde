"""Tuning tables, and the ledger of one search on a table. Axes: N configurations, D settings, R rungs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.csv

ETA = 4  # the default of Optuna and of Ray, and what our default search uses
MOST_LEVELS = 16  # a setting with more values counts as continuous
BEST_SHARE, HYPERVOLUME_SHARE = 0.01, 0.95


@dataclass(frozen=True)
class Table:
    levels: dict[str, int | None]  # how many values each setting has; None if it is continuous
    positions: np.ndarray  # [N, D], from 0 to 1
    losses: np.ndarray  # [N, R]; NaN where the run has diverged
    compute: np.ndarray  # [N, R], from the start of the run
    costs: np.ndarray | None = None  # [N], if the aim is the front

    @property
    def rungs(self) -> range:
        return range(self.losses.shape[1])

    def target(self) -> Callable[[list[int]], bool]:
        """Whether a search that has finished these configurations has reached its aim."""
        final = np.nan_to_num(self.losses[:, -1], nan=np.nanmax(self.losses))
        if self.costs is None:
            enough = np.sort(final)[math.ceil(BEST_SHARE * len(final)) - 1]
            return lambda finished: final[finished].min() <= enough
        points = np.column_stack([final, self.costs])
        points = (points - points.min(0)) / np.ptp(points, axis=0)
        reference = np.median(points, axis=0)
        enough = HYPERVOLUME_SHARE * hypervolume(points, reference)
        return lambda finished: hypervolume(points[finished], reference) >= enough


def hypervolume(points: np.ndarray, reference: np.ndarray) -> float:
    """The area that these points dominate, up to the reference. Both objectives are minimised."""
    first, second = np.minimum(points, reference)[np.argsort(points[:, 0])].T
    return float(np.diff(first, append=reference[0]) @ (reference[1] - np.minimum.accumulate(second)))


def placed(settings: dict[str, np.ndarray]) -> tuple[dict[str, int | None], np.ndarray]:
    """A value's position is its place among the setting's values. That recovers whatever scale they were drawn on."""
    places = {name: np.unique(values, return_inverse=True)[1] for name, values in settings.items()}
    places = {name: each for name, each in places.items() if each.any()}
    levels = {name: int(each.max()) + 1 if each.max() < MOST_LEVELS else None for name, each in places.items()}
    return levels, np.column_stack([each / each.max() for each in places.values()])


def read(file: Path) -> Table:
    """One row for each `config` and `step`, with `loss`, perhaps `cost`, and the settings.

    The rungs lie at the last step, at 1 / ETA of it, and so on down to the first step.
    """
    rows = pyarrow.csv.read_csv(file)
    if missing := {"config", "step", "loss"} - set(rows.column_names):
        raise SystemExit(f"{file} is not a tuning table: it has no column `{min(missing)}`.")
    columns = {name: rows[name].to_numpy() for name in rows.column_names}
    first, configuration = np.unique(columns.pop("config"), return_index=True, return_inverse=True)[1:]
    steps, step = np.unique(columns.pop("step"), return_inverse=True)
    losses = np.full((len(first), len(steps)), np.nan)
    losses[configuration, step] = columns.pop("loss")
    losses[~np.isfinite(losses)] = np.nan
    wanted = steps[-1] / ETA ** np.arange(math.ceil(math.log(steps[-1] / steps[0], ETA)) + 1)
    rungs = np.unique(np.abs(np.log(steps / wanted[:, None])).argmin(1))
    costs = columns.pop("cost")[first] if "cost" in columns else None
    levels, positions = placed({name: values[first] for name, values in columns.items()})
    return Table(levels, positions, losses[:, rungs], np.tile(steps[rungs], (len(first), 1)), costs)


class Over(Exception):
    """The search has reached its target, spent its compute, or tried the whole table."""


class Ledger:
    """What one search has trained, and what that has cost. Every method goes through it."""

    def __init__(self, table: Table, seed: int, limit: float, target: Callable[[list[int]], bool] | None) -> None:
        self.table, self.seed, self._limit, self._target = table, seed, limit, target
        self.spent, self.reached = 0.0, False
        self.finished: list[int] = []
        self._trained: dict[int, float] = {}
        self._handicap = 1e-9 * np.random.default_rng(seed).random(len(table.positions))  # it breaks ties

    def nearest(self, position: np.ndarray) -> int:
        """The untried configuration that a proposal becomes."""
        if len(self._trained) == len(self._handicap):
            raise Over
        index = int((np.square(self.table.positions - position).sum(1) + self._handicap).argmin())
        self._handicap[index], self._trained[index] = np.inf, 0.0
        return index

    def train(self, index: int, rung: int) -> float:
        """Its loss at that rung. It goes on from where it was."""
        compute = self.table.compute[index, rung]
        self.spend(compute - self._trained[index])
        self._trained[index] = compute
        if rung == self.table.rungs[-1]:
            self.finished.append(index)
            if self._target and self._target(self.finished):
                self.reached = True
                raise Over
        return float(self.table.losses[index, rung])

    def spend(self, compute: float) -> None:
        if self.spent + compute > self._limit:
            raise Over
        self.spent += compute
