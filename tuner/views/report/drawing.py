"""Charts as static figures, for papers."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import FixedLocator, NullLocator

from qa.system.console import printable
from tuner.views.report.marks import GREY, INK, Chart, HeatMap, Series, number

WIDTH = 8.6  # inches
MAX_SERIES = 60
_UNDATED = {"png": {"Software": None}, "pdf": {"CreationDate": None}}  # so that the same search gives the same files
_LONGEST = 32
_MARKERS = {"dot": ("o", 6), "ring": ("o", 6), "diamond": ("D", 6), "star": ("*", 13), None: ("", 0)}
_STYLE: dict = {
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "xtick.color": INK,
    "ytick.color": INK,
    "legend.frameon": False,
}


@contextmanager
def style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def panels(count: int, height: float) -> tuple[Figure, list[Axes]]:
    figure = Figure((min(WIDTH, 5.5 * count), height), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False).flat)


def files_of(charts: Sequence[Chart | HeatMap], suffixes: Sequence[str]) -> dict[str, bytes]:
    """These charts side by side, in each of these formats."""
    with style():
        height = max(min(12, 1.4 + 0.35 * len(chart.rows)) if chart.rows else 4.4 for chart in charts)
        figure = Figure((WIDTH if len(charts) == 1 else 9.6, height), layout="constrained")
        widths = [2 if chart.rows else 3 for chart in charts]
        parts = figure.subfigures(1, len(charts), squeeze=False, width_ratios=widths).flat
        for part, chart in zip(parts, charts, strict=True):
            axes = part.subplots()
            part.suptitle(_caption(chart.title, 70), fontsize=10)
            axes.set(xlabel=_caption(chart.x_title, 60), ylabel=_caption(chart.y_title))
            _cells(part, axes, chart) if isinstance(chart, HeatMap) else _plot(part, axes, chart)
        files = {}
        for suffix in suffixes:
            figure.savefig(file := io.BytesIO(), format=suffix, dpi=160, metadata=_UNDATED[suffix])
            figure.set_layout_engine("none")  # it has been laid out
            files[suffix] = file.getvalue()
        return files


def _caption(text: str, longest: int = _LONGEST) -> str:
    """A user's name, short enough for a chart. A leading underscore would hide it from a legend."""
    lines = (line if len(line) <= longest else f"{line[: longest - 1]}…" for line in printable(text).split("\n"))
    return (" " if text.startswith("_") else "") + "\n".join(lines)


def _plot(part: SubFigure, axes: Axes, chart: Chart) -> None:
    drawn = [each for place, each in enumerate(chart.series) if place < MAX_SERIES or each.curve_of is None]
    keys = [(_series(axes, each, across=bool(chart.rows)), each) for each in drawn]
    for x in chart.uprights:
        axes.axvline(x, color=GREY, linewidth=1, zorder=0)
    if chart.band:
        band = axes.axvspan(-chart.band, chart.band, color=GREY, alpha=0.18, linewidth=0, zorder=0)
        keys.append((band, Series((), (), GREY, "too small to matter")))
    if chart.level:
        axes.axhline(chart.level[0], color=GREY, linestyle="--", linewidth=1)
        place = (1, chart.level[0])
        axes.annotate(chart.level[1], place, (0, 3), ("axes fraction", "data"), "offset points", ha="right", color=INK)
    if chart.log_ticks:
        axes.set_xscale("log")
        axes.xaxis.set(major_locator=FixedLocator(chart.log_ticks), minor_locator=NullLocator())
    axes.xaxis.set_major_formatter(lambda value, place: number(round(value, 8)))
    if chart.rows:
        axes.set_yticks(range(len(chart.rows)), [_caption(row) for row in chart.rows])
        axes.set_ylim(len(chart.rows) - 0.5, -0.5)
    elif any(each.labels for each in drawn):
        axes.margins(0.13, 0.08)
        _label_apart(axes, drawn)
    named = {_caption(": ".join(filter(None, [each.name, each.detail])), 90): key for key, each in keys if each.name}
    across = 1 if any(each.detail for each in drawn) else 2 if chart.band else 5
    part.legend(named.values(), named, loc="outside lower center", ncols=across, fontsize=8)


def _series(axes: Axes, series: Series, across: bool) -> Artist:
    if series.lengths:
        bars = [
            [(x, y - 0.4), (x + n, y - 0.4), (x + n, y + 0.4), (x, y + 0.4)]
            for x, y, n in zip(series.x, series.y, series.lengths, strict=True)
        ]
        return axes.add_collection(PolyCollection(bars, facecolor=series.colour, edgecolor="white", linewidth=0.5))
    if series.errors and all(map(math.isfinite, series.errors)):
        errors: dict = {"xerr" if across else "yerr": series.errors}
        axes.errorbar(series.x, series.y, fmt="none", ecolor=series.colour, linewidth=1.2, capsize=3, **errors)
    marker, size = _MARKERS[series.marker]
    return axes.plot(
        series.x,
        series.y,
        color=series.colour,
        marker=marker,
        markersize=size if series.curve_of is None else 3,
        markerfacecolor="white" if series.marker == "ring" else series.colour,
        linestyle={"solid": "-", "dash": ":", None: ""}[series.line],
        linewidth=1.2,
        zorder=2 if series.colour in (GREY, INK) else 3,
    )[0]


def _label_apart(axes: Axes, drawn: list[Series]) -> None:
    """In order, but for those whose label would cover an earlier one."""
    axes.autoscale_view()
    placed: list[np.ndarray] = []
    for series in drawn:
        for text, *point in zip(series.labels, series.x, series.y, strict=False):
            place = (axes.transScale + axes.transLimits).transform(point)
            if all((abs(place - other) > (0.12, 0.05)).any() for other in placed):
                look: dict = {"textcoords": "offset points", "fontsize": 8, "ha": "right"}
                axes.annotate(_caption(text), (point[0], point[1]), (-6, 5), **look)
                placed.append(place)


def _cells(part: SubFigure, axes: Axes, chart: HeatMap) -> None:
    values, (low, high) = np.array(chart.values, dtype=float), chart.scale
    part.colorbar(axes.imshow(values, cmap="Blues", vmin=low, vmax=high, aspect="auto", origin="lower"))
    for (row, column), value in np.ndenumerate(values):
        ink = "white" if value > low + 0.6 * (high - low) else "black"
        axes.text(column, row, "" if np.isnan(value) else f"{value:.1f}", ha="center", va="center", color=ink)
    axes.set_xticks(range(len(chart.columns)), [_caption(name) for name in chart.columns])
    axes.set_yticks(range(len(chart.rows)), [_caption(name) for name in chart.rows])
