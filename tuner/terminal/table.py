"""Aligned plain text. Users' names and values are never read as markup."""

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
    """Empty columns are left out. Numbers are set to the right."""
    cells = {name: [row.get(name, "") for row in rows] for name in dict.fromkeys(columns)}
    aligned = []
    for name, values in cells.items():
        if any(values):
            width = max(len(name), *map(len, values))
            numeric = all(value[:1].isdigit() for value in values if value)
            aligned.append([text.rjust(width) if numeric else text.ljust(width) for text in (name, *values)])
    return ["  ".join(line).rstrip() for line in zip(*aligned, strict=True)]
