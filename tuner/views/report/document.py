"""A template as one HTML file that needs no other: its style, its scripts and its charts are inside it.

The charts are Plotly's JSON, which `page.js` draws. The page gives them their colours, light or dark, and their size.
"""

import html
import math
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from qa.stored import listing
from qa.system.console import printable
from tuner.views import advice, glossary
from tuner.views.report import export
from tuner.views.report.marks import GREY, INK, Chart, Guide, Series, shortened

Charts = Mapping[str, Sequence[Chart]]  # those that share a place on the page, by that place's name
_LONGEST = 28
_UNSET: tuple = (None, [], "")
# The folders of an absolute path, whose names may have a few spaces.
_FOLDERS = re.compile(
    r"(?:(?<=file://)|(?<=sqlite:///)|(?<![^\s'\"`=(\[,]))/(?:[^\s/]+(?: \w[^\s/=]*){0,3}/)+(?=[^\s/])"
)


def render(template: str, charts: Charts, labels: Mapping[int, str] | None = None, **facts: Any) -> bytes:
    """`labels` are the trials', by id. The page's policy lets its own scripts run, by their digests, and no others."""
    sources = [files("plotly") / "package_data/plotly.min.js"] if charts else []
    sources.append(files(__package__) / "page.js")
    scripts = [source.read_text("utf-8") for source in sources]
    data = {
        "charts": {name: [*map(_figure, group)] for name, group in charts.items()},
        "tips": {number: _tip(label) for number, label in (labels or {}).items()},
    }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: pathless(printable(value)) if type(value) is str else value,
    )
    environment.filters["parts"] = advice.parts
    environment.globals |= {"export": export, "glossary": glossary}
    page = environment.get_template(template).render(
        charts=charts,
        style=Markup(listing.source("base.css")),
        scripts=[*map(Markup, scripts)],
        digests=[*map(listing.digest, scripts)],
        data=Markup(listing.as_script_data(data)),
        **facts,
    )
    return page.encode(errors="backslashreplace")


def pathless(text: str) -> str:
    """A page is sent to others, so it does not tell where its author keeps things."""
    return _FOLDERS.sub("…/", text)


def _figure(chart: Chart) -> dict[str, Any]:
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


def _tip(text: str) -> str:
    """In lines that fit a phone."""
    return _text("\n".join(textwrap.fill(line, 40) for line in pathless(text).split("\n")))


def _text(text: str, longest: int = 1000) -> str:
    """Plotly reads some HTML tags in text, links among them."""
    return html.escape(shortened(pathless(text), longest), quote=False).replace("\n", "<br>")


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
        "hovertext": [*map(_tip, series.tips)],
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
    label = {
        "text": _text(guide.name),
        "textposition": "end",
        "textangle": 0,
        "xanchor": "right",
        "yanchor": "bottom" if along == "y" else "top",
    }
    line = {"color": GREY, "width": 1, "dash": "dash" if guide.name else "solid"}
    return place | {"type": "line", "layer": "below", "line": line, "label": label}
