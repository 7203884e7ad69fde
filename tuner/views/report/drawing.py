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
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import FixedLocator, NullLocator

from tuner.views.report.marks import GREY, INK, Chart, Guide, Series, shortened

WIDTH = 8.6  # inches
MAX_SERIES = 60
_UNDATED = {"png": {"Software": None}, "pdf": {"CreationDate": None}}  # so that the same search gives the same files
_LONGEST = 32
_POINTS_PER_PIXEL = 0.6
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


def files_of(charts: Sequence[Chart], suffixes: Sequence[str]) -> dict[str, bytes]:
    """These charts side by side, in each of these formats."""
    with style():
        height = max(min(12, 1.4 + 0.35 * len(chart.rows)) if chart.rows else 4.4 for chart in charts)
        figure = Figure((WIDTH if len(charts) == 1 else 9.6, height), layout="constrained")
        widths = [2 if chart.rows else 3 for chart in charts]
        parts = figure.subfigures(1, len(charts), squeeze=False, width_ratios=widths).flat
        for part, chart in zip(parts, charts, strict=True):
            _plot(part, chart)
        files = {}
        for suffix in suffixes:
            figure.savefig(file := io.BytesIO(), format=suffix, dpi=160, metadata=_UNDATED[suffix])
            figure.set_layout_engine("none")  # it has been laid out
            files[suffix] = file.getvalue()
        return files


def _caption(text: str, longest: int = _LONGEST) -> str:
    """A leading underscore would hide a name from a legend."""
    return shortened(f" {text}" if text.startswith("_") else text, longest)


def _plot(part: SubFigure, chart: Chart) -> None:
    part.suptitle(_caption(chart.title, 70), fontsize=10)
    axes = part.subplots()
    axes.set(xlabel=_caption(chart.x_title, 60), ylabel=_caption(chart.y_title))
    axes.set_xscale("log" if chart.log_ticks else "linear")
    drawn = [each for place, each in enumerate(chart.series) if place < MAX_SERIES or each.curve_of is None]
    keys = [(_series(axes, each, across=bool(chart.rows)), each.name, each.detail) for each in drawn]
    keys += [(_guide(axes, each), each.name, "") for each in chart.guides]
    axes.xaxis.set_major_formatter(lambda value, place: _caption(chart.x_ticks.get(value, f"{round(value, 8):,.10g}")))
    if chart.x_ticks:
        axes.xaxis.set(major_locator=FixedLocator(list(chart.x_ticks)), minor_locator=NullLocator())
    if chart.rows:
        axes.set_yticks(range(len(chart.rows)), [_caption(row) for row in chart.rows])
        axes.set_ylim(len(chart.rows) - 0.5, -0.5)
    elif any(each.labels for each in drawn):
        axes.margins(0.13, 0.08)
    _label(axes, drawn)
    named = {_caption(f"{name}: {detail}" if detail else name, 90): key for key, name, detail in keys if name}
    across = 1 if any(each.detail for each in drawn) else 2 if chart.rows else 5
    part.legend(named.values(), named, loc="outside lower center", ncols=across, fontsize=8)


def _guide(axes: Axes, guide: Guide) -> Artist:
    strip, line = (axes.axvspan, axes.axvline) if guide.axis == "x" else (axes.axhspan, axes.axhline)
    if guide.low < guide.high:
        return strip(guide.low, guide.high, color=GREY, alpha=0.18, linewidth=0, zorder=0)
    return line(guide.low, color=GREY, linestyle="--" if guide.name else "-", linewidth=1, zorder=0)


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
    style, layer = {"solid": "-", "dash": ":", None: ""}[series.line], 2 if series.colour in (GREY, INK) else 3
    [line] = axes.plot(series.x, series.y, color=series.colour, linestyle=style, linewidth=1.2, zorder=layer)
    if point := series.point:
        face = "white" if point.hollow else series.colour
        line.set(marker=point.on_paper, markersize=_POINTS_PER_PIXEL * point.pixels, markerfacecolor=face)
    return line


def _label(axes: Axes, drawn: list[Series]) -> None:
    """A bar has its label if that fits on it, and a point if its label covers no earlier one."""
    axes.autoscale_view()
    letter = np.ptp(axes.get_xlim()) / 100
    placed: list[np.ndarray] = []
    for series in drawn:
        for number, (text, x, y) in enumerate(zip(series.labels, series.x, series.y, strict=False)):
            place = (axes.transScale + axes.transLimits).transform((x, y))
            if series.lengths and series.lengths[number] > letter * len(text):
                ink = "white" if np.mean(to_rgb(series.colour)) < 0.55 else "black"
                axes.text(x + series.lengths[number] / 2, y, _caption(text), ha="center", va="center", color=ink)
            elif not series.lengths and all((abs(place - other) > (0.12, 0.05)).any() for other in placed):
                axes.annotate(_caption(text), (x, y), (-6, 5), textcoords="offset points", fontsize=8, ha="right")
                placed.append(place)
