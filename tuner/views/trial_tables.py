"""The leaderboard, a grid's means and the front, as tables that the terminal and the report share."""

import math
from collections import Counter

from qa import metrics
from tuner.evidence import ranking
from tuner.evidence.decision import decide
from tuner.history.state import SearchState, Trial
from tuner.spec import labels
from tuner.views.table import SCORES, Table, alone_cells, cost_cells, score_cells, spread

MAX_ROWS = 40
ALONE = ("train/s alone", "infer/s alone")


def setting_columns(state: SearchState) -> dict[str, str]:
    """A heading for each searched setting: its last part, where that is unambiguous."""
    uses = Counter(map(labels.short, state.spec.varied))
    taken = {"trial", "outcome", "examples", "note", "from", "runs"}
    return {
        name: short if uses[short := labels.short(name)] == 1 and short not in taken else name
        for name in state.spec.varied
    }


def identity_cells(state: SearchState, trial: Trial) -> dict[str, str]:
    searched = state.searched(trial)
    cells = {
        heading: labels.value(searched[name]) for name, heading in setting_columns(state).items() if name in searched
    }
    return {"trial": f"{trial.id} {trial.name if trial.reference or trial.source is not None else ''}".strip()} | cells


def leaderboard(state: SearchState, live: bool) -> Table:
    rows = []
    for trial in ranking.furthest_first(state)[:MAX_ROWS]:
        row = identity_cells(state, trial) | {"outcome": state.outcome(trial, live)}
        row["from"] = "" if state.spec.grid else trial.proposed_by
        if state.spec.grid:
            row["seed"] = str(trial.config.seed)
        if result := trial.latest:
            row |= score_cells(result.metrics) | cost_cells(state.spec.objective, state.measured(trial))
            row["examples"] = f"{result.stop:,}"
            row["floor"] = f"{state.record.questions[result.questions].floor:.2f}"
            row["train/s"] = f"{result.metrics[metrics.TRAIN_SPEED]:,.0f}"
            notes = {"abstains": ranking.only_abstains(result), "audited": trial.audited_from}
            row["note"] = ", ".join(note for note, holds in notes.items() if holds)
        rows.append(row)
    columns = ["trial", *setting_columns(state).values(), "seed", "from", "outcome", "examples", "floor", *SCORES]
    return Table.of(rows, [*columns, state.spec.objective.cost.unit, "train/s", "note"])


def means(state: SearchState) -> Table:
    """A grid's ablation table."""
    rows = []
    for trials in ranking.groups(state):
        results = [trial.results[state.spec.budget].metrics for trial in trials]
        row = identity_cells(state, trials[0]) | {"name": trials[0].reference or "", "seeds": str(len(trials))}
        for label, (name, form) in SCORES.items():
            row[label] = spread([each[name] for each in results], form) if all(name in each for each in results) else ""
        row |= cost_cells(state.spec.objective, state.measured(trials[0])) | {
            "parameters": f"{results[0][metrics.PARAMETERS]:,.0f}"
        }
        rows.append(row | alone_cells(trials[0].alone))
    columns = [
        "name",
        *setting_columns(state).values(),
        "seeds",
        *SCORES,
        *dict.fromkeys([state.spec.objective.cost.unit, "parameters"]),
        *ALONE,
    ]
    return Table.of(rows, columns)


def front(state: SearchState) -> Table:
    """The front, best first, and then the references. F1 is the estimate from all runs together."""
    standings, cost = decide(state).front_standings, state.spec.objective.cost
    on_front = standings.front()
    rows = [
        identity_cells(state, each.trial)
        | {"runs": str(len(each.runs)), "estimated F1": f"{each.f1.mean:.1f}", "abstains %": f"{each.abstain_rate:.0f}"}
        | {"95% interval": f"{each.f1.low:.1f} to {each.f1.high:.1f}" if math.isfinite(each.f1.high) else ""}
        | {"NLL": f"{each.nll.mean:.3f}" if each.nll else "", cost.unit: cost.number(each.cost)}
        | alone_cells(each.trial.alone)
        for each in [
            *on_front,
            *(other for other in standings.ranked if other.trial.reference and other not in on_front),
        ]
    ]
    scores = ["runs", "estimated F1", "95% interval", "abstains %", "NLL"]
    return Table.of(rows, ["trial", *setting_columns(state).values(), *scores, cost.unit, *ALONE, "on"])
