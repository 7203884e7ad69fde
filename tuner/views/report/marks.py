"""What a chart shows, apart from how it is drawn. `interactive` draws it for the page, and `drawing` for a paper."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

GREY, INK = "#9aa3ae", "#3b4350"
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's, for all eyes


@dataclass(frozen=True)
class Series:
    x: Sequence[float]
    y: Sequence[float]
    colour: str
    name: str = ""  # in the legend, if any
    detail: str = ""  # follows the name in a figure, which cannot be hovered
    marker: Literal["dot", "ring", "diamond", "star"] | None = "dot"
    line: Literal["solid", "dash"] | None = None
    errors: Sequence[float] = ()  # half of each interval; along x in a chart with rows
    lengths: Sequence[float] = ()  # if so, these are bars that begin at x
    labels: Sequence[str] = ()  # written beside the points, or on the bars
    tips: Sequence[str] = ()  # what hovering over each point says
    trials: Sequence[int] = ()  # the trial that each point leads to
    curve_of: int | None = None  # in place of those two, if all points are one trial's


@dataclass(frozen=True)
class Chart:
    title: str
    x_title: str
    y_title: str
    series: list[Series]
    tab: str = ""  # its name among charts that share a place on the page
    rows: Sequence[str] = ()  # names for y = 0, 1, ..., from the top
    log_ticks: Sequence[float] = ()  # if so, x is logarithmic
    uprights: Sequence[float] = ()  # values of x that get a line
    level: tuple[float, str] | None = None  # a value of y that gets a line, and its name
    band: float = 0.0  # x is shaded within this distance of zero


@dataclass(frozen=True)
class HeatMap:
    title: str
    x_title: str
    y_title: str
    columns: list[str]
    rows: list[str]
    scale: tuple[float, float]
    values: list[list[float | None]] = field(default_factory=list)
    trials: list[list[int | None]] = field(default_factory=list)
    tab: str = ""


def log_ticks(values: Sequence[float]) -> list[float]:
    """Round numbers that span these values; none if the values are close enough for a linear axis."""
    low, high = min(values), max(values)
    if low <= 0 or high < 4 * low:
        return []
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    return [step * 10.0**power for power in powers for step in ((1, 2, 5) if high < 300 * low else (1,))]


def number(value: float) -> str:
    return f"{value:,.10g}"
