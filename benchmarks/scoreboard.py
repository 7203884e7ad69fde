"""The repeats that replay.py has recorded, as the table and the chart of docs/measurements.md.

python benchmarks/scoreboard.py [--record CSV] [--plot PNG]
"""

import argparse
import csv
import math
from collections import defaultdict
from pathlib import Path

import numpy as np

RECORD = Path(__file__).with_name("tuners.csv")
NAMES = {
    "ours": "Ours",
    "random": "Random search",
    "ray_asha": "Ray's ASHA",
    "ray_asha_nll": "Ray's ASHA, on NLL",
    "optuna_halving": "Optuna's TPE, halving",
    "optuna_hyperband": "Optuna's TPE, Hyperband",
    "syne_tune": "Syne Tune's ASHA-CQR",
    "optuna_nsga2": "Optuna's NSGA-II",
    "optuna_tpe": "Optuna's TPE",
    "optuna_gp": "Optuna's Gaussian process",
}
RESAMPLES = 2000


class Scoreboard:
    """The compute that each repeat needed, in the order of their seeds. It is infinite where one gave up."""

    def __init__(self, file: Path | None) -> None:
        self._file = file
        self._repeats: dict[tuple[str, str], list[float]] = defaultdict(list)
        self.limits: dict[str, float] = {}
        if file and file.exists():
            for row in csv.DictReader(file.read_text().splitlines()):
                self._repeats[row["table"], row["method"]].append(float(row["compute"]))
                self.limits[row["method"]] = float(row["limit"])

    def add(self, table: str, method: str, compute: float, limit: float) -> None:
        self._repeats[table, method].append(compute)
        if self._file:
            with self._file.open("a", newline="") as file:
                header = [] if file.tell() else [["table", "method", "compute", "limit"]]
                csv.writer(file, lineterminator="\n").writerows(
                    [*header, [table, method, f"{compute:g}", f"{limit:g}"]]
                )

    def repeats(self, table: str, method: str) -> list[float]:
        return self._repeats.get((table, method), [])

    def groups(self) -> dict[str, list[str]]:
        """The tables of each benchmark, by the first part of their names."""
        tables = sorted({table for table, _ in self._repeats})
        return {kind: [each for each in tables if each.startswith(kind)] for kind in ("taskset", "nmt")}

    def methods(self, tables: list[str]) -> list[str]:
        return [method for method in NAMES if all(self.repeats(table, method) for table in tables)]


def median(tables: list[list[float]]) -> list[float | None]:
    """The geometric mean of the tables' medians, and its 95% bootstrap interval. None stands for "gave up"."""
    rng = np.random.default_rng(0)
    resampled = [np.vstack([each, rng.choice(each, (RESAMPLES, len(each)))]) for each in tables]
    value, *others = np.exp(np.mean([np.log(np.median(each, axis=1)) for each in resampled], axis=0))
    found = [value, *np.quantile(others, [0.025, 0.975], method="nearest")]
    return [round(float(each), 2) if math.isfinite(each) else None for each in found]


def shown(value: float | None) -> str:
    return "beyond the limit" if value is None else f"{value:,.{0 if value > 100 else 2}f}".removesuffix(".00")


def markdown(board: Scoreboard, tables: list[str]) -> str:
    def cell(method: str, own: list[str]) -> str:
        value, low, high = (each and f"{each:,.0f}" for each in median([board.repeats(t, method) for t in own]))
        if value:
            return f"{value} ({low}–{high or ''})"
        at_least = median([np.minimum(board.repeats(table, method), board.limits[method]) for table in own])[0]
        return f"over {at_least:,.0f}"

    columns = {table.split("-", 1)[1]: [table] for table in tables} | {"All": tables}
    lines = [["Method", "Repeats", *columns], ["---", *["--:"] * (len(columns) + 1)]]
    for method in board.methods(tables):
        repeats = min(len(board.repeats(table, method)) for table in tables)
        lines.append([NAMES[method], str(repeats), *(cell(method, own) for own in columns.values())])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def plot(board: Scoreboard, path: Path) -> None:
    from matplotlib.figure import Figure

    from tuner.views.report import drawing, marks

    titles = {
        "taskset": ("steps trained", "TaskSet: the best 1%"),
        "nmt": ("trials", "Translation: the front"),
    }
    with drawing.style():
        figure = Figure((drawing.WIDTH, 3.6), layout="constrained")
        for axes, (kind, tables) in zip(figure.subplots(1, 2), board.groups().items(), strict=True):
            for method, colour in zip(board.methods(tables), marks.COLOURS, strict=False):
                spent = np.sort(np.concatenate([board.repeats(table, method) for table in tables]))
                shares = 100 * np.arange(1, len(spent) + 1) / len(spent)
                axes.step(spent, shares, where="post", color=colour, label=NAMES[method])
            axes.set(xscale="log", xlabel=titles[kind][0], ylabel="% of searches at the target", title=titles[kind][1])
            axes.xaxis.set_major_formatter("{x:,.0f}")
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, frameon=False)
        figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--record", type=Path, default=RECORD)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    board = Scoreboard(options.record)
    print("\n\n".join(markdown(board, tables) for tables in board.groups().values()))
    if options.plot:
        plot(board, options.plot)


if __name__ == "__main__":
    main()
