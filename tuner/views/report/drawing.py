"""The look of the report's charts, and their way into the page."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qa.console import printable

WIDTH = 8.6  # inches: MLflow shows an artifact about 900 pixels wide
GREY, INK = "#b4bac2", "#3b4350"
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's, for all eyes
_LONGEST = 32
_STYLE: dict = {
    "svg.fonttype": "none",  # the browser sets the text, in any script
    "svg.hashsalt": "report",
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


def panels(count: int, height: float, across: int = 0, share_y: bool = False) -> tuple[Figure, list[Axes]]:
    across = min(count, across or count)
    down = -(-count // across)
    figure = Figure((min(WIDTH, 5.5 * across), height * down), layout="constrained")
    axes = list(figure.subplots(down, across, squeeze=False, sharey=share_y).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def caption(text: str) -> str:
    """A user's name, short enough for a chart. A leading underscore would hide it from a legend."""
    text = printable(text)
    return " " * text.startswith("_") + (text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…")


def svg(figure: Figure) -> Markup:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return Markup("<svg" + text.getvalue().partition("<svg")[2])  # matplotlib has escaped the text in it
