"""The tags and metrics of each run.

Metrics with a slash in their names are exact. The others are the cells of the report's tables, rounded as they are
there, since the UI would show every digit.
"""

import colorsys
import json
import math
from collections.abc import Iterable, Mapping
from itertools import islice

from mlflow.entities import Metric

from qa.scoring import metrics, names
from tuner.evidence.standings import Candidate
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.views import trial_tables
from tuner.views.tracking.board import metric_name, numeric_settings

HIDDEN = "mlflow.tuner."  # begins each tag that is only for the mirror, since the UI shows none that begins so
_RESULTS, _LOSSES, _REVISED = (HIDDEN + name for name in ("results", "losses", "revised"))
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


def colour(number: int) -> str:
    """Runs that begin near each other differ in hue and in lightness. All can be seen on white and on black."""
    channels = colorsys.hls_to_rgb((0.58 + 0.382 * number) % 1, (0.5, 0.38, 0.66)[number % 3], 0.75)
    return "#" + bytes(round(255 * each) for each in channels).hex()


def trial_tags(state: SearchState, trial: Trial, row: Mapping[str, str], is_choice: bool) -> dict[str, str]:
    figures = (names.ESTIMATED_F1, names.ESTIMATED_NLL, names.SPEED, *numeric_settings(state).values())
    return {
        "budget": str(trial.config.budget),
        "outcome": row["outcome"],
        "note": "choice" if is_choice else "",
        "why": row["why"],
        "phase": trial.phase,
        "proposed_by": trial.proposed_by,
        "examples": str(trial.latest.stop if trial.latest else 0),
        "questions": trial.latest.questions if trial.latest else "",
        "message": trial.message or "",
        "timed_alone": trial.alone.device if trial.alone else "",
        "data": state.record.corpus.label,
        "vectors": state.record.corpus.vectors,
        _RESULTS: str(len(trial.results)),
        _LOSSES: str(len(trial.losses)),
        _REVISED: json.dumps({name: row[name] for name in figures if row.get(name, "")[-1:].isdigit()}),
    }


def trial_metrics(state: SearchState, trial: Trial, logged: Mapping[str, str], tags: Mapping[str, str]) -> list[Metric]:
    """Those that are new since the run had the tags `logged`. Its page lists them in this order."""
    before, now = (json.loads(each.get(_REVISED, "{}")) for each in (logged, tags))
    changed = {name: cell for name, cell in now.items() if cell != before.get(name)}
    points = revised(state, changed, earlier=map(metric_name, before.keys() - now))
    for result in islice(trial.results.values(), int(logged.get(_RESULTS, 0)), None):
        cells = trial_tables.result_cells(state, trial, result.stop)
        values = {metric_name(name): _number(cells[name]) for name in cells} | state.measured(trial, result.stop)
        points += [Metric(name, value, milliseconds(result.time), result.examples) for name, value in values.items()]
    losses = trial.losses[int(logged.get(_LOSSES, 0)) :]
    points += [Metric(metrics.TRAIN_LOSS, each.value, milliseconds(each.time), each.examples) for each in losses]
    if trial.alone:
        when = milliseconds(trial.alone.time)
        points += [Metric(_ALONE[name], value, when, 0) for name, value in trial.alone.metrics.items()]
    return points


def choice_cells(state: SearchState, choice: Candidate) -> dict[str, str]:
    """Its figures in the search itself. Held-out scores stay in the description, beside the count of looks at them."""
    cost = state.spec.objective.cost
    cells = {names.ESTIMATED_F1: f"{choice.f1.mean:.1f}", names.ABSTAINS: f"{choice.abstain_rate:.0f}"}
    return cells | {cost.unit: cost.number(choice.cost)} | trial_tables.speed_cells(choice.trial)
