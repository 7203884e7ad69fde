"""Charts as Plotly's JSON, which `page.js` draws. The page gives them their colours, light or dark, and their size."""

import html
import math
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

from tuner.views.report.marks import GREY, INK, Chart, Guide, Series, shortened

_LONGEST = 28
_UNSET: tuple = (None, [], "")


def figure(chart: Chart) -> dict[str, Any]:
    x: dict[str, Any] = {"title": {"text": _text(chart.x_title)}}
    y: dict[str, Any] = {"title": {"text": _text(chart.y_title)}}
    if chart.x_ticks:
        x |= _ticks(chart.x_ticks) | ({"type": "log"} if chart.log_ticks else {"showgrid": False})
    if chart.rows:
        y |= _ticks(dict(enumerate(chart.rows))) | {"range": [len(chart.rows) - 0.5, -0.5], "showgrid": False}
    return {
        "tab": chart.tab,
        "data": [_trace(series, across=bool(chart.rows)) for series in chart.series],
        "layout": {"xaxis": x, "yaxis": y, "shapes": [*map(_shape, chart.guides)], "barmode": "overlay"},
        "height": 70 + (44 if len(chart.rows) < 16 else 22) * len(chart.rows) if chart.rows else 340,
    }


def tip(text: str) -> str:
    """In lines that fit a phone."""
    return _text("\n".join(textwrap.fill(line, 40) for line in text.split("\n")))


def _text(text: str, longest: int = 1000) -> str:
    """Plotly reads some HTML tags in text, links among them."""
    return html.escape(shortened(text, longest), quote=False).replace("\n", "<br>")


def _numbers(values: Iterable[float]) -> list[float | None]:
    """Short, and without the infinity that JSON lacks."""
    return [each if isinstance(each, int) else float(f"{each:.6g}") if math.isfinite(each) else None for each in values]


def _ticks(names: Mapping[float, str]) -> dict[str, Any]:
    return {"tickvals": list(names), "ticktext": [_text(name, _LONGEST) for name in names.values()]}


def _trace(series: Series, across: bool) -> dict[str, Any]:
    colour = "ink" if series.colour == INK else series.colour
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
        if point := series.point:
            symbol = f"{point.on_page}-open" if point.hollow else point.on_page
            trace["marker"] = {"color": colour, "symbol": symbol, "size": point.pixels}
    if series.errors:
        look = {"color": colour, "thickness": 1.5}
        trace["error_x" if across else "error_y"] = look | {"array": _numbers(series.errors)}
    return {name: value for name, value in trace.items() if value not in _UNSET}


def _shape(guide: Guide) -> dict[str, Any]:
    along, across = ("x", "y") if guide.axis == "x" else ("y", "x")
    place = {f"{along}0": guide.low, f"{along}1": guide.high, f"{across}ref": "paper", f"{across}0": 0, f"{across}1": 1}
    if guide.low < guide.high:
        return place | {"type": "rect", "layer": "below", "fillcolor": GREY, "opacity": 0.18, "line": {"width": 0}}
    label = {"text": _text(guide.name), "textposition": "end", "yanchor": "bottom"}
    line = {"color": GREY, "width": 1, "dash": "dash" if guide.name else "solid"}
    return place | {"type": "line", "layer": "below", "line": line, "label": label}
