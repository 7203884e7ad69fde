"""What a chart shows. Every kind of mark is defined here, from points, lines, bars and guides.

Those four are all that `document` draws for the page, and `drawing` for a paper.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from qa.system.console import printable

GREY, INK = "#9aa3ae", "#3b4350"
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's, for all eyes


class Marker(NamedTuple):
    on_page: str  # as Plotly names its shape
    on_paper: str  # as Matplotlib does
    pixels: int
    hollow: bool = False


MARKERS = {
    "dot": Marker("circle", "o", 10),
    "ring": Marker("circle", "o", 9, hollow=True),
    "diamond": Marker("diamond", "D", 11),
    "star": Marker("star", "*", 18),
}


class Guide(NamedTuple):
    """A grey strip across the whole chart, or a line if it has no width."""

    axis: Literal["x", "y"]
    low: float
    high: float
    name: str = ""


@dataclass(frozen=True)
class Series:
    x: Sequence[float]
    y: Sequence[float]
    colour: str
    name: str = ""  # in the legend, if any
    detail: str = ""  # follows the name in a figure, which cannot be hovered
    marker: str | None = "dot"  # one of MARKERS
    line: Literal["solid", "dash"] | None = None
    errors: Sequence[float] = ()  # half of each interval; along x in a chart with rows
    lengths: Sequence[float] = ()  # if so, these are bars that begin at x
    labels: Sequence[str] = ()  # written beside the points, or on the bars
    tips: Sequence[str] = ()  # what hovering over each point says
    trials: Sequence[int] = ()  # the trial that each point leads to
    curve_of: int | None = None  # in place of those two, if all points are one trial's

    @property
    def point(self) -> Marker | None:
        if self.marker is None:
            return None
        return MARKERS[self.marker] if self.curve_of is None else MARKERS[self.marker]._replace(pixels=6)


@dataclass(frozen=True)
class Chart:
    title: str
    x_title: str
    y_title: str
    series: list[Series]
    tab: str = ""  # its name among charts that share a place on the page
    kind: str = ""  # tells the page which caption it needs
    rows: Sequence[str] = ()  # names for y = 0, 1, ..., from the top
    log_ticks: Sequence[float] = ()  # if so, x is logarithmic
    uprights: Sequence[float] = ()  # values of x that get a line
    marked: Sequence[Guide] = ()  # lines and strips that have a name
    columns: Sequence[str] = ()  # names for x = 0, 1, ...

    @property
    def x_ticks(self) -> dict[float, str]:
        """None are given if any round numbers will do."""
        return {**{value: f"{value:,.10g}" for value in self.log_ticks}, **dict(enumerate(self.columns))}

    @property
    def guides(self) -> list[Guide]:
        return [*(Guide("x", x, x) for x in self.uprights), *self.marked]


def cell(row: int, column: int, value: float, scale: tuple[float, float], trial: int) -> Series:
    """One of a heat map's. It is a bar, whose blue darkens as its value goes up the scale."""
    share = (value - scale[0]) / (scale[1] - scale[0])
    channels = (round(pale + share * (dark - pale)) for pale, dark in ((247, 8), (251, 81), (255, 156)))
    told: dict = {"labels": [f"{value:.1f}"], "tips": [f"{value:.2f} F1"], "trials": [trial]}
    return Series([column - 0.48], [row], f"#{bytes(channels).hex()}", lengths=[0.96], **told)


def log_ticks(values: Sequence[float]) -> list[float]:
    """Round numbers that span these values; none if the values are close enough for a linear axis."""
    low, high = min(values), max(values)
    if low <= 0 or high < 4 * low:
        return []
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    return [step * 10.0**power for power in powers for step in ((1, 2, 5) if high < 300 * low else (1,))]


def shortened(text: str, longest: int) -> str:
    """A user's name, in lines that are short enough for a chart."""
    lines = printable(text).split("\n")
    return "\n".join(line if len(line) <= longest else f"{line[: longest - 1]}…" for line in lines)
