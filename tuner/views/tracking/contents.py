"""The tags and metrics of each run.

Metrics with a slash in their names are exact. The others are the cells of the report's tables, rounded as they are
there, since the UI would show every digit.
"""

from collections.abc import Mapping
from itertools import islice

from mlflow.entities import Metric

from qa import metrics
from tuner.evidence.decision import decide
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.views import trial_tables
from tuner.views.results import BEST, CONFIRMED
from tuner.views.tracking.board import ORDER_TAG, metric_name
from tuner.views.trial_tables import ABSTAINS, ESTIMATE, SPEED

MODELS = {"model": BEST, "confirmed": CONFIRMED}  # each logged model's name, and its place in the search's folder
ARTIFACT_TAG, MODEL_TAG = "artifact.", "logged."  # each is followed by a name, and holds a digest
_ALONE = {metrics.TRAIN_SPEED: "alone/train_examples_per_s", metrics.EVAL_SPEED: "alone/eval_examples_per_s"}


def milliseconds(seconds: float) -> int:
    return int(1000 * seconds)


def _number(cell: str) -> float:
    return float(cell.replace(",", ""))


def revised(state: SearchState, cells: Mapping[str, str], prefix: str = "", model: str | None = None) -> list[Metric]:
    """Figures that later results may change. Their step counts the search's results, so that the latest is shown."""
    when = milliseconds(state.updated)
    return [
        Metric(prefix + metric_name(heading), _number(cell), when, state.results_version, model_id=model)
        for heading, cell in cells.items()
    ]


def trial_tags(state: SearchState, trial: Trial, row: Mapping[str, str], order: str) -> dict[str, str]:
    settings = {heading: row[heading] for heading in trial_tables.setting_columns(state).values() if heading in row}
    return settings | {
        "outcome": row["outcome"],
        "phase": trial.phase,
        "proposed_by": trial.proposed_by,
        "examples": str(trial.latest.stop if trial.latest else 0),
        "questions": trial.latest.questions if trial.latest else "",
        "message": trial.message or "",
        "timed_alone": trial.alone.device if trial.alone else "",
        "data": state.record.corpus.label,
        "vectors": state.record.corpus.vectors,
        ORDER_TAG: order,
        "evaluations": str(len(trial.results)),
        "losses": str(len(trial.losses)),
        "revised": " ".join(row.get(heading) or "-" for heading in (ESTIMATE, SPEED)),
    }


def trial_metrics(
    state: SearchState, trial: Trial, row: Mapping[str, str], logged: Mapping[str, str], tags: Mapping[str, str]
) -> list[Metric]:
    """Those that are new since the run had the tags `logged`."""
    points = [
        Metric(metrics.TRAIN_LOSS, each.value, milliseconds(each.time), each.examples)
        for each in trial.losses[int(logged.get("losses", 0)) :]
    ]
    evaluations = int(logged["evaluations"]) if ORDER_TAG in logged else 0  # version 1 logged nothing rounded
    for result in islice(trial.results.values(), evaluations, None):
        cells = trial_tables.result_cells(state, trial, result.stop)
        values = state.measured(trial, result.stop) | {metric_name(name): _number(cells[name]) for name in cells}
        points += [Metric(name, value, milliseconds(result.time), result.examples) for name, value in values.items()]
    if trial.alone:
        when = milliseconds(trial.alone.time)
        points += [Metric(_ALONE[name], value, when, 0) for name, value in trial.alone.metrics.items()]
    if logged.get("revised") != tags["revised"]:
        points += revised(state, {heading: row[heading] for heading in (ESTIMATE, SPEED) if row.get(heading)})
    return points


def winner_cells(state: SearchState) -> dict[str, str]:
    """The figures of the answer's first sentence, and the scores of the run that `best/` holds."""
    if (choice := decide(state).choice) is None:
        return {}
    cells = trial_tables.result_cells(state, choice.trial, state.spec.budget) | trial_tables.speed_cells(choice.trial)
    return cells | {ESTIMATE: f"{choice.f1.mean:.1f}", ABSTAINS: f"{choice.abstain_rate:.0f}"}
