"""The tags and metrics of each run.

Metrics with a slash in their names are exact. The others are the cells of the report's tables, rounded as they are
there, since the UI would show every digit.
"""

import math
from collections.abc import Iterable, Mapping
from itertools import islice

from mlflow.entities import Metric

from qa.scoring import metrics
from tuner.evidence.standings import Candidate
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.views import trial_tables
from tuner.views.tracking.board import ORDER_TAG, metric_name
from tuner.views.trial_tables import ABSTAINS, ESTIMATE, SPEED

_REVISED = (ESTIMATE, SPEED)
_ALONE = {metrics.TRAIN_SPEED: "alone/train_examples_per_s", metrics.EVAL_SPEED: "alone/eval_examples_per_s"}


def milliseconds(seconds: float) -> int:
    return int(1000 * seconds)


def _number(cell: str) -> float:
    return float(cell.replace(",", ""))


def revised(
    state: SearchState,
    cells: Mapping[str, str],
    prefix: str = "",
    earlier: Iterable[str] = (),
    model: str | None = None,
) -> list[Metric]:
    """Figures that later results may change. Their step counts the search's results, so that the latest is shown.

    MLflow cannot delete a metric, so those among `earlier` that no longer have a value become NaN.
    """
    values = dict.fromkeys(earlier, math.nan)
    values |= {prefix + metric_name(heading): _number(cell) for heading, cell in cells.items()}
    when = milliseconds(state.updated)
    return [Metric(name, value, when, state.results_version, model_id=model) for name, value in values.items()]


def trial_tags(state: SearchState, trial: Trial, row: Mapping[str, str], order: str) -> dict[str, str]:
    settings = {heading: row[heading] for heading in trial_tables.setting_columns(state).values() if heading in row}
    return {
        "budget": str(trial.config.budget),
        **settings,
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
        "results": str(len(trial.results)),
        "losses": str(len(trial.losses)),
        "revised": " ".join(row.get(heading) or "-" for heading in _REVISED),
    }


def trial_metrics(
    state: SearchState, trial: Trial, row: Mapping[str, str], logged: Mapping[str, str], tags: Mapping[str, str]
) -> list[Metric]:
    """Those that are new since the run had the tags `logged`."""
    points = [
        Metric(metrics.TRAIN_LOSS, each.value, milliseconds(each.time), each.examples)
        for each in trial.losses[int(logged.get("losses", 0)) :]
    ]
    for result in islice(trial.results.values(), int(logged.get("results", 0)), None):
        cells = trial_tables.result_cells(state, trial, result.stop)
        values = state.measured(trial, result.stop) | {metric_name(name): _number(cells[name]) for name in cells}
        points += [Metric(name, value, milliseconds(result.time), result.examples) for name, value in values.items()]
    if trial.alone:
        when = milliseconds(trial.alone.time)
        points += [Metric(_ALONE[name], value, when, 0) for name, value in trial.alone.metrics.items()]
    if logged.get("revised") != tags["revised"]:
        earlier = [name for name, cell in zip(_REVISED, logged.get("revised", "").split(), strict=False) if cell != "-"]
        points += revised(state, {name: row[name] for name in _REVISED if row.get(name)}, earlier=earlier)
    return points


def choice_cells(state: SearchState, choice: Candidate) -> dict[str, str]:
    """Its figures in the search itself. Held-out scores stay in the description, beside the count of looks at them."""
    cells = trial_tables.result_cells(state, choice.trial, state.spec.budget) | trial_tables.speed_cells(choice.trial)
    return cells | {ESTIMATE: f"{choice.f1.mean:.1f}", ABSTAINS: f"{choice.abstain_rate:.0f}"}
