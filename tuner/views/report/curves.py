"""Learning curves: one chart for the training loss, and one for each dev score."""

import math

from qa.scoring import metrics, names
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.views.describe import name_of
from tuner.views.report.answer_charts import LOWER_NLL, colours
from tuner.views.report.marks import GREY, INK, Chart, Guide, Series
from tuner.views.trial_tables import ordered

MAX_POINTS = 40_000  # in one chart, which bounds the page's size however many trials there are


def curves(state: SearchState) -> list[Chart]:
    trials, colour = [trial for trial in ordered(state) if trial.latest or trial.losses], colours(state)
    kinds = {metrics.TRAIN_LOSS: "training loss"} | {
        names.KEYS[name]: name for name in (names.F1, names.NLL, names.SPAN_F1)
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
            kind, marked = _crops(trials) if metric == metrics.TRAIN_LOSS else _sample(state)
            look: dict = {"uprights": state.spec.rungs[:-1], "marked": marked}
            charts.append(Chart("Learning curves", "examples seen", y_title, series, heading, kind, **look))
    return charts


def _points(trial: Trial, metric: str) -> list[tuple[int, float]]:
    points = {each.examples: each.value for each in trial.losses} if metric == metrics.TRAIN_LOSS else {}
    points |= {each.examples: each.metrics[metric] for each in trial.results.values() if metric in each.metrics}
    return sorted(points.items())


def _thinned(points: list[tuple[int, float]], most: int) -> list[tuple[int, float]]:
    """Evenly, and with the last."""
    step = math.ceil(len(points) / max(2, most)) or 1
    return points[(len(points) - 1) % step :: step]


def _crops(trials: list[Trial]) -> tuple[str, list[Guide]]:
    """Where the trials that got so far went from crops to whole passages."""
    ends = {end for each in trials if 0 < (end := each.config.crops_end(each.config.budget or 0)) < each.examples}
    return "cropped" if ends else "loss", [Guide("x", end, end, "crops end") for end in sorted(ends)]


def _sample(state: SearchState) -> tuple[str, list[Guide]]:
    until = state.spec.sampled_until
    if not until or not state.record.has_sample:
        return "", []
    return "sampled", [Guide("x", 0, until, "a sample of the questions")]


def _floor(state: SearchState) -> list[Series]:
    """The sample of the lower rungs has a floor of its own, so each set of questions has a level line."""
    until, questions = state.spec.sampled_until or 0, state.record.questions
    spans = {"selection": (until, state.spec.budget), "sample": (0, until)}
    return [
        Series(
            span,
            [questions[name].floor] * 2,
            INK,
            "always abstaining" if name == "selection" else "",
            marker=None,
            line="dash",
        )
        for name, span in spans.items()
        if questions[name].floor and span[0] < span[1]
    ]
