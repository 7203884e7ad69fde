"""Learning curves: one chart for the training loss, and one for each dev score."""

import math

from qa.scoring import metrics
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.views.describe import name_of
from tuner.views.report.answer_charts import LOWER_NLL, colours
from tuner.views.report.marks import GREY, INK, Chart, Series
from tuner.views.trial_tables import FITTED_F1, ordered

MAX_POINTS = 40_000  # in one chart, which bounds the page's size however many trials there are


def curves(state: SearchState) -> list[Chart]:
    trials, colour = [trial for trial in ordered(state) if trial.latest or trial.losses], colours(state)
    kinds = {
        metrics.TRAIN_LOSS: "training loss",
        metrics.FITTED_F1: FITTED_F1,
        metrics.NLL: "NLL",
        metrics.SPAN_F1: "span F1",
    }
    charts = []
    for metric, heading in kinds.items():
        series = [
            Series(
                [seen for seen, _ in points],
                [value for _, value in points],
                colour.get(trial.id, GREY),
                name_of(state, trial) if trial.id in colour else "",
                marker=None if metric == metrics.TRAIN_LOSS and len(points) > 3 else "dot",
                line="solid" if trial.target == state.spec.budget and not trial.failure else "dash",
                curve_of=trial.id,
            )
            for trial in trials
            if (points := _thinned(_points(trial, metric), MAX_POINTS // len(trials)))
        ]
        if series and (metric == metrics.TRAIN_LOSS or len(state.spec.stops) > 1):
            series += _floor(state) if metric == metrics.FITTED_F1 else []
            y_title = LOWER_NLL if metric == metrics.NLL else heading
            rungs = state.spec.rungs[:-1]
            charts.append(Chart("Learning curves", "examples seen", y_title, series, heading, uprights=rungs))
    return charts


def _points(trial: Trial, metric: str) -> list[tuple[int, float]]:
    points = {each.examples: each.value for each in trial.losses} if metric == metrics.TRAIN_LOSS else {}
    points |= {each.examples: each.metrics[metric] for each in trial.results.values() if metric in each.metrics}
    return sorted(points.items())


def _thinned(points: list[tuple[int, float]], most: int) -> list[tuple[int, float]]:
    """Evenly, and with the last."""
    step = math.ceil(len(points) / max(2, most)) or 1
    return points[(len(points) - 1) % step :: step]


def _floor(state: SearchState) -> list[Series]:
    """The sample of the lower rungs has a floor of its own."""
    floors = [state.record.questions[state.spec.questions_at(stop)].floor for stop in state.spec.stops]
    return [Series(state.spec.stops, floors, INK, "always abstaining", marker=None, line="dash")] if any(floors) else []
