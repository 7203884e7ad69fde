"""Views of the journal for programs: the results table and the status."""

from typing import TYPE_CHECKING, Any

from tuner.history.state import SearchState, Trial

if TYPE_CHECKING:
    import pyarrow as pa

RESULTS, BEST, REPORT = "results.parquet", "best", "report.html"


def status_json(state: SearchState, live: bool) -> dict[str, Any]:
    def entry(trial: Trial) -> dict[str, Any]:
        return {
            "id": trial.id,
            "outcome": state.outcome(trial, live),
            "reference": trial.reference,
            "config": state.searched(trial),
            "seed": trial.config.seed,
            "examples": trial.examples,
            "metrics": trial.latest.metrics if trial.latest else {},
            "questions": trial.latest.questions if trial.latest else None,
            "message": trial.message,
        }

    repeats = [entry(trial) | {"source": trial.source} for trial in state.all_trials if trial.source is not None]
    return {"state": state.status(live), "trials": [entry(trial) for trial in state.trials], "confirmation": repeats}


def results_table(state: SearchState, live: bool) -> "pa.Table":
    """One row per evaluation."""
    import pyarrow as pa

    rows = [
        {
            "trial": trial.id,
            "reference": trial.reference,
            "outcome": state.outcome(trial, live),
            "seed": trial.config.seed,
            "budget": result.stop,
            "examples": result.examples,
            "questions": result.questions,
            "floor": state.record.questions[result.questions].floor,
            "sharing": result.sharing,
            "accumulation_used": result.accumulation,
            **state.searched(trial),
            **result.metrics,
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
