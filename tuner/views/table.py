"""Aligned plain text. Users' names and values are never read as markup."""

import re
import shutil
import statistics
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from qa.scoring import metrics
from tuner.evidence.intervals import Interval
from tuner.history.events import Timed
from tuner.spec.objective import Objective

Row = Mapping[str, str]

_FIGURE = re.compile(r"[+-]?(\d[\d,./%± e+-]*(to [\d.-]+)?|inf)")
# The columns of names that users give. They are text, even if they look like numbers.
NAMES = ("name", "model", "against")
SMALL, UNKNOWN = "shown to be small", "not known"


class Table(NamedTuple):
    rows: Sequence[Row]
    columns: Sequence[str]

    @classmethod
    def of(cls, rows: Sequence[Row], columns: Sequence[str] = ()) -> "Table":
        """These columns, or else all, without the empty ones."""
        columns = columns or [*dict.fromkeys(name for row in rows for name in row)]
        return cls(rows, [name for name in columns if any(row.get(name) for row in rows)])

    def is_numeric(self, column: str) -> bool:
        return column not in NAMES and _is_numeric([row.get(column, "") for row in self.rows])


def _is_numeric(values: Sequence[str]) -> bool:
    return all(_FIGURE.fullmatch(value) for value in values if value)


def spread(values: Sequence[float], form: str) -> str:
    mean = format(statistics.fmean(values), form)
    return f"{mean} ± {format(statistics.stdev(values), form)}" if len(values) > 1 else mean


def doubt(interval: Interval, margin: float) -> str:
    """What an interval that includes zero shows. The margin is zero where nothing can be shown to be small."""
    return SMALL if margin and -margin <= interval.low and interval.high <= margin else UNKNOWN


def interval_cells(interval: Interval, heading: str) -> dict[str, str]:
    form = "+.3f" if heading == "NLL" else "+.2f"
    return dict(zip(("difference", "95% low", "95% high"), (format(each, form) for each in interval), strict=True))


def cost_cells(objective: Objective, measured: Mapping[str, float]) -> dict[str, str]:
    return {objective.cost.unit: objective.cost.number(objective.cost_of(measured))} if measured else {}


def alone_cells(timed: Timed | None) -> dict[str, str]:
    if not timed or not timed.metrics:
        return {}
    return {
        "train/s alone": f"{speed:,.0f}" if (speed := timed.metrics[metrics.TRAIN_SPEED]) else "",
        "infer/s alone": f"{timed.metrics[metrics.EVAL_SPEED]:,.0f}",
        "on": timed.device,
    }


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def table(rows: Sequence[Row], columns: Sequence[str]) -> list[str]:
    """Empty columns are left out. Headings take two lines if that is what fits the terminal."""
    cells = {name: values for name in columns if any(values := [row.get(name, "") for row in rows])}
    lines = _aligned([([name], values) for name, values in cells.items()])
    if max(map(len, lines), default=0) <= shutil.get_terminal_size(fallback=(1000, 0)).columns:
        return lines
    return _aligned([(["", *re.split("[_ ]", name, maxsplit=1)][-2:], values) for name, values in cells.items()])


def _aligned(columns: Sequence[tuple[list[str], list[str]]]) -> list[str]:
    """Numbers are set to the right."""
    padded = []
    for heading, values in columns:
        width = max(map(len, heading + values))
        numeric = _is_numeric(values)
        padded.append([text.rjust(width) if numeric else text.ljust(width) for text in heading + values])
    return ["  ".join(line).rstrip() for line in zip(*padded, strict=True)]
