"""Views of the journal for programs: the results table, the status, and the winner as a stored model."""

from typing import TYPE_CHECKING, Any

from tuner.plans import ranking
from tuner.state import SearchState, Trial
from tuner.storage.checkpoints import checkpoint_name
from tuner.storage.folder import Folder

if TYPE_CHECKING:
    import pyarrow as pa

    from qa.data.corpus import Corpus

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


def parquet_bytes(table: "pa.Table") -> bytes:
    import pyarrow as pa
    import pyarrow.parquet as pq

    sink = pa.BufferOutputStream()
    pq.write_table(table, sink)
    return sink.getvalue().to_pybytes()


def write_best(folder: Folder, state: SearchState, corpus: "Corpus") -> str | None:
    """Store the winner at its best evaluation. Returns why not, if its checkpoint is lost."""
    from qa.model_info import MANIFEST
    from qa.stored_model import model_files
    from qa.training import checkpoint

    winner = ranking.winner(state)
    if winner is None or (result := ranking.best_evaluation(state, winner)) is None:
        return None
    name = checkpoint_name(winner.id, result.examples)
    try:
        weights = checkpoint.averaged_weights(checkpoint.from_bytes(folder.read(name) or b""))
    except checkpoint.DamagedCheckpointError as error:
        return f"{BEST}/ was not updated: the winner's checkpoint {name} cannot be used, as {error}."
    files = model_files(corpus, winner.config, weights, result.examples, result.threshold, result.metrics)
    if any(folder.read(f"{BEST}/{file}") != data for file, data in reversed(files.items())):
        folder.delete(f"{BEST}/{MANIFEST}")  # so that a mixture of two winners never opens
        for file, data in files.items():
            folder.write(f"{BEST}/{file}", data)
    return None
