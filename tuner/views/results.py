"""Views of the journal for programs: the results table and the status. And whether a stored report is current."""

import math
from typing import Any

import pyarrow as pa

from qa.system.files import stable_hash
from tuner.evidence.best_values import best_values
from tuner.evidence.decision import decide
from tuner.evidence.findings import Findings
from tuner.evidence.intervals import Interval
from tuner.evidence.readings import readings
from tuner.evidence.standings import Candidate
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.storage.folder import Folder
from tuner.views import tested
from tuner.views.best_model import stored_model

RESULTS, REPORT, LISTING, TABLES, FIGURES = "results.parquet", "report.html", "answers.html", "tables", "figures"


def edition(folder: Folder, state: SearchState) -> str:
    """A report carries this mark of the state and the place that it was written for."""
    return stable_hash(folder.uri, state.record.id, state.updated)[:16]


def current_report(folder: Folder, state: SearchState) -> bytes | None:
    report = folder.read(REPORT)
    return report if report and edition(folder, state).encode() in report else None


def status_json(findings: Findings) -> dict[str, Any]:
    state, live = findings.state, findings.live

    def entry(trial: Trial) -> dict[str, Any]:
        return {
            "id": trial.id,
            "outcome": state.outcome(trial, live),
            "reference": trial.reference,
            "proposed_by": trial.proposed_by,
            "config": state.searched(trial),
            "seed": trial.config.seed,
            "examples": trial.examples,
            "metrics": state.measured(trial) or trial.costs,
            "questions": trial.latest.questions if trial.latest else None,
            "message": trial.message,
        }

    def runs(*phases: str) -> list[dict[str, Any]]:
        return [
            entry(trial) | {"source": trial.source, "budget": trial.target, "phase": trial.phase}
            for trial in state.all_trials
            if trial.phase in phases
        ]

    return {
        "state": state.status(live),
        "decision": _decision_json(findings),
        "trials": [entry(trial) for trial in state.trials],
        "tuning": runs("tune"),
        "readings": runs("shared", "equal_cost"),
        "race": runs("race"),
        "confirmation": runs("confirm"),
    }


def _decision_json(findings: Findings) -> dict[str, Any]:
    """The verdict, the choice and its rival are a current confirmation's. The rest is the search's own."""
    decision, rival = decide(findings.state), findings.judged.rival

    def interval(found: Interval) -> dict[str, float | None]:
        """JSON has no infinity, so a bound that is unknown is null."""
        values = zip(("estimate", "low", "high"), found, strict=True)
        return {name: value if math.isfinite(value) else None for name, value in values}

    def name(candidate: Candidate) -> str | int:
        return candidate.trial.reference or candidate.trial.id

    def number(candidate: Candidate | None) -> int | None:
        return candidate.trial.id if candidate else None

    return {
        "verdict": findings.verdict,
        "trial": findings.choice.id if findings.choice else None,
        "rival": rival.trial.id if rival else None,
        "model": stored_model(findings),
        "confirmed": findings.confirmed,
        "looks": findings.state.looks,
        "tested": tested.as_json(findings),
        "best_searched": number(decision.best_searched),
        "smallest": number(decision.smallest),
        "smallest_searched": number(decision.smallest_searched),
        "front": [trial.id for trial in decision.front],
        "front_examples": decision.front_rung,
        "estimates": [
            {"trial": each.trial.id, "runs": len(each.runs), "cost": each.cost, "abstain_rate": each.abstain_rate}
            | interval(each.f1)
            for each in decision.standings.ranked
        ],
        "effects": [
            {"setting": each.setting, "from": each.before, "to": each.after, "metric": each.metric}
            | {"examples": each.examples, **interval(each.change)}
            for each in decision.effects
        ],
        "tuned": [
            {"configuration": name(each), "setting": setting, "value": best.value, "at_edge": best.at_edge}
            for each in decision.standings.ranked
            for setting, best in best_values(findings.state, each.trial).items()
        ],
        "comparisons": [
            {"from": name(each.first.candidate), "to": name(each.other.candidate), "reading": each.name}
            | interval(change)
            for each in readings(findings.state)
            if (change := each.change(findings.state))
        ],
    }


def results_table(state: SearchState, live: bool) -> pa.Table:
    """One row per evaluation."""
    rows = [
        {
            "trial": trial.id,
            "reference": trial.reference,
            "proposed_by": trial.proposed_by,
            "outcome": state.outcome(trial, live),
            "seed": trial.config.seed,
            "budget": result.stop,
            "examples": result.examples,
            "questions": result.questions,
            "floor": state.record.questions[result.questions].floor,
            "sharing": result.sharing,
            "accumulation_used": result.accumulation,
            **state.searched(trial),
            **state.measured(trial, result.stop),
        }
        for trial in state.trials
        for result in trial.results.values()
    ]
    columns = {}
    for name in dict.fromkeys(name for row in rows for name in row) or ["trial"]:
        values = [row.get(name) for row in rows]
        try:
            columns[name] = pa.array(values)
        except (pa.ArrowInvalid, pa.ArrowTypeError):  # a choice of mixed types
            columns[name] = pa.array([None if value is None else str(value) for value in values])
    return pa.table(columns)
