"""A confirmation as tables."""

from itertools import combinations

from qa.config.settings import Settings
from qa.data.split import Split
from qa.scoring import names
from qa.system.files import stable_hash
from tuner.evidence.comparison import Comparison
from tuner.evidence.ranking import share_tokeniser
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.spec import labels
from tuner.spec.scale import RATE
from tuner.views.table import Table, alone_cells, cost_cells, doubt, interval_cells, spread

LOOK = "look"  # it is a column, so that it stays with the scores when a table is copied into a paper
_PAPERS_DEV = "b3ce8c329d10803e"  # of the ids of the 6,078 questions that both reports use
_PUBLISHED = [
    ("bidaf", "Le", 58.46, 61.27),
    ("bidaf_char", "Le", 59.10, 62.29),
    ("bidaf_char_fusion", "Iyer", 60.33, 64.19),
]


def scores(comparison: Comparison, all_of_dev: bool) -> Table:
    """Mean ± SD over seeds. EM and F1 use each run's own threshold, fitted on the selection questions."""
    rows = []
    for contender in comparison.ranked:
        runs = [(run.dev if all_of_dev else run.held_out, run.threshold) for run in contender.runs]
        fitted = [found.scores(threshold) for found, threshold in runs]
        cells = {names.F1: (fitted, "f1"), names.EM: (fitted, "exact")}
        if all_of_dev:  # to set beside published scores
            unfitted = [found.scores(None if threshold is None else 0.0) for found, threshold in runs]
            cells |= {names.UNFITTED_F1: (unfitted, "f1"), names.UNFITTED_EM: (unfitted, "exact")}
        cells |= {names.SPAN_F1: (fitted, "span_f1"), names.NLL: (fitted, "nll")}
        row = {"model": contender.trial.name, "seeds": str(len(runs))}
        for heading, (results, key) in cells.items():
            form = ".3f" if key == "nll" else ".2f"
            row[heading] = spread([each[key] for each in results], form) if key in results[0] else ""
        rows.append(row | {LOOK: str(comparison.look)})
    return Table.of(rows)


def _rate_and_tuned(state: SearchState, trial: Trial) -> Settings:
    """As its runs in the confirmation had them."""
    run = state.repeats[trial.id][0]
    return {RATE: run.config.optimizer.lr} | run.tuned if run.config.train else {}


def costs(state: SearchState, comparison: Comparison) -> Table:
    rows = [
        {
            "model": each.trial.name,
            "settings": labels.assignments(each.trial.point | _rate_and_tuned(state, each.trial)),
        }
        | cost_cells(comparison.objective, each.measured)
        | alone_cells(each.alone)
        for each in comparison.ranked
    ]
    return Table.of(rows)


def margin_for(comparison: Comparison, metric: str) -> float:
    """Models at the floor score alike, which shows no difference to be small."""
    return comparison.objective.margin if comparison.above_floor and metric != names.NLL else 0.0


def differences(comparison: Comparison) -> Table:
    rows = []
    for a, b in combinations(comparison.ranked, 2):
        for metric in ("F1", "EM", "NLL") if share_tokeniser([a.trial, b.trial]) else ("F1", "EM"):
            interval = comparison.between(a, b, metric)
            better = a if (interval.mean > 0) == (metric != "NLL") else b
            unclear = doubt(interval, margin_for(comparison, metric))
            rows.append(
                {"model": a.trial.name, "against": b.trial.name, "metric": metric}
                | interval_cells(interval, metric)
                | {"verdict": f"{better.trial.name} is better" if interval.clear else unclear}
                | {LOOK: str(comparison.look)}
            )
    return Table.of(rows)


def published(dev: Split) -> Table:
    """The reports' scores, if these are the very questions that they were scored on."""
    if stable_hash(sorted(dev.ids))[:16] != _PAPERS_DEV:
        return Table([], [])
    rows = [
        {"preset": name, "by": by, names.UNFITTED_F1: f"{f1:.2f}", names.UNFITTED_EM: f"{em:.2f}"}
        for name, by, em, f1 in _PUBLISHED
    ]
    return Table.of(rows)
