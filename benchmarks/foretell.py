"""Does the order of trials early in training foretell their order at the end?

    python benchmarks/foretell.py TABLE.csv [--record SEARCH ...]

`--record` first writes every evaluation of these searches into the table. The one with the largest budget gives the
final scores, and any other must have trained the same configurations. Only the sampled trials that reached their budget
count, so the searches should have stopped none. The 95% intervals come from resampling those trials.
"""

import argparse
import csv
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import ConstantInputWarning, spearmanr

from qa.scoring import metrics
from tuner.commands.viewing import opened
from tuner.evidence import ranking
from tuner.spec import labels

SCORES = {"f1": metrics.FITTED_F1, "unfitted_f1": metrics.F1, "unfitted_em": metrics.EM, "nll": metrics.NLL}
RESAMPLES, ETA = 2000, 3


class Foretold(NamedTuple):
    correlation: float  # of the ranks
    lost_by_first: float  # the best final F1, less that of the trial that led early
    lost_by_third: float  # the same, less the best of the early top third, which is what a rung keeps


def evaluations(search: Path) -> Iterator[dict[str, object]]:
    """`place` is a trial's rank among the sampled trials at that point, by the rule that a rung goes by."""
    state = opened(search).state
    sampled = [trial for trial in state.reached[state.spec.budget] if trial in state.trials and not trial.reference]
    for trial in state.all_trials:
        own = {"budget": state.spec.budget, "trial": trial.id, "phase": trial.phase, "seed": trial.config.seed}
        own |= {"configuration": trial.reference or labels.assignments(trial.point), "lr": trial.config.optimizer.lr}
        for stop, result in trial.results.items():
            place = ranking.by_quality(state, sampled, stop).index(trial) + 1 if trial in sampled else None
            scores = {column: round(result.metrics[name], 3) for column, name in SCORES.items()}
            yield own | {"flops": int(result.metrics[metrics.FLOPS]), "examples": stop, "place": place} | scores


def record(searches: list[Path], table: Path) -> None:
    rows = [row for search in searches for row in evaluations(search)]
    with table.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def foretold(early: np.ndarray, final: np.ndarray) -> Foretold:
    """Lower is better in `early`, and higher in `final`."""
    in_order = final[np.argsort(early, kind="stable")]
    kept = in_order[: max(1, len(final) // ETA)]
    return Foretold(spearmanr(-early, final).statistic, final.max() - in_order[0], final.max() - kept.max())


def with_intervals(early: np.ndarray, final: np.ndarray) -> list[str]:
    draws = np.random.default_rng(0).integers(len(final), size=(RESAMPLES, len(final)))
    with warnings.catch_warnings(action="ignore", category=ConstantInputWarning):  # a draw of one trial alone
        lows, highs = np.nanpercentile([foretold(early[rows], final[rows]) for rows in draws], [2.5, 97.5], axis=0)
    figures = zip(foretold(early, final), lows, highs, strict=True)
    return [f"{each:.2f} ({low:.2f} to {high:.2f})" for each, low, high in figures]


def report(table: Path) -> None:
    stops = defaultdict(dict)
    with table.open(newline="") as file:
        for row in csv.DictReader(file):
            if row["place"]:
                stops[int(row["budget"]), int(row["examples"])][row["configuration"]] = row
    *earlier, last = sorted(stops)
    final = np.array([float(row["f1"]) for row in stops[last].values()])
    print(f"{len(final)} trials reached {last[0]:,} examples. A random one loses {final.max() - final.mean():.2f} F1.")
    print("budget | examples | order by | rank correlation | F1 lost, keeping one | F1 lost, keeping a third")
    for budget, stop in earlier:
        for column in ("place", "nll"):
            early = np.array([float(stops[budget, stop][name][column]) for name in stops[last]])
            print(f"{budget:,}", f"{stop:,}", column, *with_intervals(early, final), sep=" | ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", type=Path)
    parser.add_argument("--record", type=Path, nargs="+", metavar="SEARCH")
    options = parser.parse_args()
    if options.record:
        record(options.record, options.table)
    report(options.table)


if __name__ == "__main__":
    main()
