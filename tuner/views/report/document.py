"""A template as one HTML file that needs no other: its style, its scripts and its charts are inside it."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from qa.stored import listing
from qa.system.console import printable
from tuner.views import advice, glossary
from tuner.views.report import export, interactive
from tuner.views.report.marks import Chart

Charts = Mapping[str, Sequence[Chart]]  # those that share a place on the page, by that place's name


def render(template: str, charts: Charts, labels: Mapping[int, str] | None = None, **facts: Any) -> bytes:
    """`labels` are the trials', by id. The page's policy lets its own scripts run, by their digests, and no others."""
    sources = [files("plotly") / "package_data/plotly.min.js"] if charts else []
    sources.append(files(__package__) / "page.js")
    scripts = [source.read_text("utf-8") for source in sources]
    scripts += [listing.source("listing.js")] if facts.get("listing") else []
    data = {
        "charts": {name: [*map(interactive.figure, group)] for name, group in charts.items()},
        "tips": {number: interactive.tip(label) for number, label in (labels or {}).items()},
    }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters["parts"] = advice.parts
    environment.globals |= {"export": export, "glossary": glossary}
    html = environment.get_template(template).render(
        charts=charts,
        style=Markup(listing.source("base.css")),
        scripts=[*map(Markup, scripts)],
        digests=[*map(listing.digest, scripts)],
        data=Markup(listing.as_script_data(data)),
        **facts,
    )
    return html.encode(errors="backslashreplace")
