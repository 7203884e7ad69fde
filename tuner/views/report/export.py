"""A table as CSV, Markdown and LaTeX. In each, users' names stay text."""

import csv
import io
import re

from qa.stored.rows import as_text
from qa.system.console import printable
from tuner.views.table import NAMES, Table

_NUMBER = re.compile(r"[+-]?(\d[\d,]*(\.\d+)?(e[+-]\d+)?|inf)")
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's end, it would begin a length
    "*": "{*}",
    "±": r"$\pm$",
}


def _cells(table: Table) -> list[list[str]]:
    rows = [list(table.columns), *([row.get(name, "") for name in table.columns] for row in table.rows)]
    return [[" ".join(printable(cell).split()) for cell in row] for row in rows]


def as_csv(table: Table) -> str:
    """A column of mean ± SD becomes two, so that both are numbers."""
    columns: list[list[str]] = []
    for name, (heading, *cells) in zip(table.columns, zip(*_cells(table), strict=True), strict=True):
        if name in NAMES:
            columns.append([heading, *map(as_text, cells)])
        elif table.is_numeric(name) and any(" ± " in cell for cell in cells):
            means, _, deviations = zip(*(cell.partition(" ± ") for cell in cells), strict=True)
            columns += [[heading, *map(_as_number, means)], [f"{heading} SD", *map(_as_number, deviations)]]
        else:
            columns.append([as_text(heading), *map(_as_number, cells)])
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(zip(*columns, strict=True))
    return text.getvalue()


def _as_number(cell: str) -> str:
    is_number = _NUMBER.fullmatch(cell)
    return cell.replace(",", "").removeprefix("+").replace("-inf", "'-inf") if is_number else as_text(cell)


def as_markdown(table: Table) -> str:
    escaped = [
        [re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", cell) for cell in row]
        for row in _cells(table)
    ]
    rule = ["--:" if table.is_numeric(name) else "---" for name in table.columns]
    return "".join(f"| {' | '.join(row)} |\n" for row in [escaped[0], rule, *escaped[1:]])


def latex_text(text: str) -> str:
    return printable(text).translate(str.maketrans(_LATEX))


def as_latex(table: Table) -> str:
    heading, *rows = (" & ".join(map(latex_text, row)) + r" \\" for row in _cells(table))
    layout = "".join("r" if table.is_numeric(name) else "l" for name in table.columns)
    lines = [rf"\begin{{tabular}}{{{layout}}}", r"\hline", heading, r"\hline", *rows, r"\hline", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


FORMATS = {"csv": as_csv, "md": as_markdown, "tex": as_latex}
