"""Charts as Plotly's JSON, which `page.js` draws. The page gives them their colours, light or dark, and their size."""

import html
import math
import textwrap
from collections.abc import Iterable
from typing import Any

from qa.system.console import printable
from tuner.views.report.marks import GREY, INK, Chart, HeatMap, Series, number

_SYMBOLS = {"dot": ("circle", 10), "ring": ("circle-open", 9), "diamond": ("diamond", 11), "star": ("star", 17)}
_LONGEST = 28
_UNSET: tuple = (None, [], "")


def figure(chart: Chart | HeatMap) -> dict[str, Any]:
    x: dict[str, Any] = {"title": {"text": _text(chart.x_title)}}
    y: dict[str, Any] = {"title": {"text": _text(chart.y_title)}}
    if isinstance(chart, HeatMap):
        layout = {"xaxis": x | _categories(chart.columns), "yaxis": y | _categories(chart.rows)}
        return {"tab": chart.tab, "data": [_cells(chart)], "layout": layout, "height": 90 + 55 * len(chart.rows)}
    if chart.log_ticks:
        x |= {"type": "log", "tickvals": chart.log_ticks, "ticktext": [*map(number, chart.log_ticks)]}
    if chart.rows:
        y |= _categories(chart.rows) | {"range": [len(chart.rows) - 0.5, -0.5]}
    return {
        "tab": chart.tab,
        "data": [_trace(series, across=bool(chart.rows)) for series in chart.series],
        "layout": {"xaxis": x, "yaxis": y, "shapes": _guides(chart), "barmode": "overlay"},
        "height": 70 + (44 if len(chart.rows) < 16 else 22) * len(chart.rows) if chart.rows else 340,
    }


def tip(text: str) -> str:
    """In lines that fit a phone."""
    return _text("\n".join(textwrap.fill(line, 40) for line in text.split("\n")))


def _text(text: str, longest: int = 1000) -> str:
    """Plotly reads some HTML tags in text, links among them."""
    lines = (line if len(line) <= longest else f"{line[: longest - 1]}…" for line in text.split("\n"))
    return "<br>".join(html.escape(printable(line), quote=False) for line in lines)


def _numbers(values: Iterable[float | None]) -> list[float | None]:
    """Short, and without the infinity that JSON lacks."""
    return [
        each if isinstance(each, int) else float(f"{each:.6g}") if each is not None and math.isfinite(each) else None
        for each in values
    ]


def _colour(colour: str) -> str:
    return "ink" if colour == INK else colour


def _categories(names: Iterable[str]) -> dict[str, Any]:
    texts = [_text(name, _LONGEST) for name in names]
    return {"tickvals": list(range(len(texts))), "ticktext": texts, "showgrid": False}


def _trace(series: Series, across: bool) -> dict[str, Any]:
    colour = _colour(series.colour)
    trace: dict[str, Any] = {
        "x": _numbers(series.x),
        "y": _numbers(series.y),
        "name": _text(series.name, _LONGEST),
        "text": [_text(label, _LONGEST) for label in series.labels],
        "hovertext": [*map(tip, series.tips)],
        "hoverinfo": "text" if series.tips else "skip",
        "customdata": list(series.trials),
        "curveOf": series.curve_of,
    }
    if series.lengths:
        trace |= {"type": "bar", "orientation": "h", "base": trace["x"], "x": _numbers(series.lengths), "width": 0.8}
        trace |= {"marker": {"color": colour}, "textposition": "inside", "insidetextanchor": "middle", "textangle": 0}
    else:
        modes = {"markers": series.marker, "lines": series.line, "text": series.labels}
        trace["mode"] = "+".join(mode for mode, wanted in modes.items() if wanted)
        trace["line"] = {"color": colour, "dash": "dot" if series.line == "dash" else "solid"}
    if series.marker and not series.lengths:
        symbol, size = _SYMBOLS[series.marker]
        trace["marker"] = {"color": colour, "symbol": symbol, "size": size if series.curve_of is None else 6}
    if series.errors:
        trace["error_x" if across else "error_y"] = {
            "array": _numbers(series.errors),
            "color": colour,
            "thickness": 1.5,
        }
    return {name: value for name, value in trace.items() if value not in _UNSET}


def _guides(chart: Chart) -> list[dict[str, Any]]:
    upright = {"yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    shapes = [upright | {"type": "line", "x0": x, "x1": x, "line": {"color": GREY, "width": 1}} for x in chart.uprights]
    if chart.band:
        look = {"fillcolor": GREY, "opacity": 0.18, "line": {"width": 0}}
        shapes.append(upright | {"type": "rect", "x0": -chart.band, "x1": chart.band} | look)
    if chart.level:
        value, name = chart.level
        look = {
            "line": {"color": GREY, "dash": "dash", "width": 1.5},
            "label": {"text": name, "textposition": "end", "yanchor": "bottom"},
        }
        shapes.append({"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": value, "y1": value} | look)
    return shapes


def _cells(chart: HeatMap) -> dict[str, Any]:
    return {
        "type": "heatmap",
        "z": [_numbers(row) for row in chart.values],
        "customdata": chart.trials,
        "zmin": chart.scale[0],
        "zmax": chart.scale[1],
        "colorscale": [[0, "#f7fbff"], [1, "#08519c"]],
        "colorbar": {"thickness": 12, "outlinewidth": 0},
        "texttemplate": "%{z:.1f}",
        "hovertemplate": "%{z:.2f} F1<extra></extra>",
        "hoverongaps": False,
        "xgap": 2,
        "ygap": 2,
    }
