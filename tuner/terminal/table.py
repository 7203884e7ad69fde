"""Aligned plain text. Users' names and values are never read as markup."""

import re
import shutil
from collections.abc import Mapping, Sequence
from datetime import timedelta

from qa import metrics

Row = Mapping[str, str]

SCORES = {
    "F1": (metrics.F1, ".2f"),
    "EM": (metrics.EM, ".2f"),
    "span F1": (metrics.SPAN_F1, ".2f"),
    "NLL": (metrics.NLL, ".3f"),
}


def score_cells(measured: Mapping[str, float]) -> dict[str, str]:
    return {label: format(measured[name], form) for label, (name, form) in SCORES.items() if name in measured}


def cost_cells(measured: Mapping[str, float]) -> dict[str, str]:
    return {"MFLOPs": f"{measured[metrics.FLOPS] / 1e6:,.1f}"} if measured else {}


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
        numeric = all(value[:1].isdigit() for value in values if value)
        padded.append([text.rjust(width) if numeric else text.ljust(width) for text in heading + values])
    return ["  ".join(line).rstrip() for line in zip(*padded, strict=True)]
