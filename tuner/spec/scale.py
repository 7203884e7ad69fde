"""The values that a tuned setting can take.

Each has a *position*: its range runs from -1 to 1, and widening goes beyond that. A *step* numbers the values that a
configuration's tuning runs try, from 0 at the low end of the range.
"""

import math
from dataclasses import dataclass

from tuner.spec.space import Parameter

RATE = "optimizer.lr"
FACTOR = 3.0  # without a range, the rate is first tried so far below and above the preset's
WIDEST_STEP = 4.0  # between neighbouring values of a logarithmic range, as a factor
MAX_WIDENINGS = 9  # steps beyond a range, for each setting of each configuration
_LISTED = 5  # a range of at most so many whole numbers is tried whole


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    log: bool = True
    whole: bool = False
    listed: tuple[float, ...] = ()  # if so, no value between these is used

    @classmethod
    def around(cls, value: float) -> "Scale":
        return cls(value / FACTOR, value * FACTOR)

    @classmethod
    def of(cls, parameter: Parameter) -> "Scale":
        if not parameter.choice and not (parameter.int and parameter.bounds[1] - parameter.bounds[0] < _LISTED):
            return cls(*parameter.bounds, log=parameter.log, whole=bool(parameter.int))
        values = tuple(sorted(parameter.values))
        whole = all(type(value) is int for value in values)
        return cls(values[0], values[-1], bool(parameter.choice) and values[0] > 0, whole, values)

    def position(self, value: float) -> float:
        low, high, place = (math.log(each) if self.log else each for each in (self.low, self.high, value))
        return 2 * (place - low) / (high - low) - 1

    def value(self, position: float) -> float:
        if self.listed and abs(position) < 1 + 1e-9:
            return min(self.listed, key=lambda each: abs(self.position(each) - position))
        share = (position + 1) / 2
        value = self.low * (self.high / self.low) ** share if self.log else self.low + share * (self.high - self.low)
        return round(value) if self.whole else float(f"{round(value, 12):.3g}")

    def is_least(self, value: float) -> bool:
        """Nothing lies below a dropout of zero or a count of one, so those are no edges of a range."""
        return value == 0 or (self.whole and value == 1)

    @property
    def first(self) -> list[float]:
        """The positions that are tried before any widening."""
        if self.listed:
            return [*map(self.position, self.listed)]
        gaps = max(2, math.ceil(math.log(self.high / self.low, WIDEST_STEP) - 1e-9)) if self.log else 2
        return [2 * step / gaps - 1 for step in range(gaps + 1)]

    def at(self, step: float) -> float:
        """The value at this step, which may lie between two steps or beyond the range."""
        first = self.first
        below = min(max(math.floor(step), 0), len(first) - 2)
        return self.value(first[below] + (step - below) * (first[below + 1] - first[below]))
