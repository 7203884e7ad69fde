"""Each configuration's score against each tuned setting, so that a reader sees whether every curve has its peak."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qa.scoring import metrics, names
from tuner.evidence.best_values import best_values
from tuner.evidence.decision import decide
from tuner.evidence.tuning import Sweep, sweeps
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.spec import labels
from tuner.views import describe, tuning
from tuner.views.report.answer_charts import LOWER_NLL
from tuner.views.report.marks import COLOURS, GREY, INK, Chart, Series, log_ticks

_SAMPLED = "sampled trials"
_HEADINGS = {metrics.FITTED_F1: names.F1, metrics.NLL: LOWER_NLL}


def charts(state: SearchState) -> list[Chart]:
    """A chart has as many curves as there are colours. Short searches are tuned by NLL, so both scores are drawn."""
    firsts = {tuning.configuration(run): run for run in state.tuning}
    swept = [(name, each) for name, run in firsts.items() for each in sweeps(state, run.reference, run.point)]
    found = []
    for setting in state.spec.tune:
        found += _sampled(state, setting)
        own = [(name, each) for name, each in swept if each.setting == setting]
        for first in range(0, len(own), len(COLOURS)):
            curves = dict(own[first : first + len(COLOURS)])
            deciding = [each.metric(each.runs, state.spec.tuning_stops[-1]) for each in curves.values()]
            order = sorted(_HEADINGS, key=deciding.count, reverse=True)
            found += [_swept(state, setting, metric, curves) for metric in order]
    return [chart for chart in found if chart.series]


def _swept(state: SearchState, setting: str, metric: str, curves: dict[str, Sweep]) -> Chart:
    short, whole = state.spec.tuning_stops[0], state.spec.tuning_stops[-1]
    series, peaks = [], []
    for (name, sweep), colour in zip(curves.items(), COLOURS, strict=False):
        runs = [sweep.runs[step] for step in sorted(sweep.runs)]
        series.append(_marks(state, runs, setting, metric, whole, colour, name, line="solid"))
        if short < whole:
            series.append(
                _marks(state, runs, setting, metric, short, colour, f"{name}, short", marker="ring", line="dash")
            )
        best = {} if sweep.best is None else sweep.runs[sweep.best].results[whole].metrics
        if sweep.value is not None and metric in best:
            peaks.append((name, sweep.value, best[metric]))
    runs = [run for sweep in curves.values() for run in sweep.runs.values()]
    return _chart(state, setting, metric, [*series, _stars(peaks, "chosen value")], runs, labels.listed([*curves], 2))


def _sampled(state: SearchState, setting: str) -> list[Chart]:
    """The runs differ in other settings too, so the fit's curve is drawn for each configuration on the front."""
    runs = [run for run in (*state.trials, *state.race) if setting in run.tuned and not run.reference]
    if state.spec.grid or not runs:
        return []
    standings, budget = decide(state).standings, state.spec.budget
    metric = metrics.NLL if standings.pool and standings.pool.lower_is_better else metrics.FITTED_F1
    series = [_marks(state, runs, setting, metric, budget, INK, "whole runs")]
    for rung in state.spec.rungs[:-1]:
        stopped = [run for run in runs if run.target == rung]
        series.append(_marks(state, stopped, setting, metric, rung, GREY, f"stopped at {rung:,}", marker="ring"))
    peaks, pool = [], standings.pool
    for each, colour in zip(standings.front(), COLOURS, strict=False):
        if pool and setting in pool.tuned and setting in each.trial.tuned and not each.trial.reference:
            trial, top = each.trial, pool.estimate(each.runs[0].id).mean
            scale = state.spec.scale(setting, trial.point)
            positions = np.linspace(min(pool.tuned[setting]), max(pool.tuned[setting]), 25).tolist()
            values = sorted({*map(scale.value, positions)})
            scores = [top + pool.away_from_best(trial.point, setting, scale.position(value)) for value in values]
            name = f"{trial.name}, fitted"
            series.append(Series(values, scores, colour, name, labels.assignments(trial.point), None, "solid"))
            peaks.append((trial.label, best_values(state, trial)[setting].value, top))
    return [_chart(state, setting, metric, [*series, _stars(peaks, "fitted peak")], runs, _SAMPLED)]


def _marks(
    state: SearchState, runs: Sequence[Trial], setting: str, metric: str, stop: int, colour: str, name: str, **look: Any
) -> Series:
    scores = {
        run: run.results[stop].metrics[metric]
        for run in runs
        if stop in run.results and metric in run.results[stop].metrics
    }
    tips = [f"{describe.name_of(state, run)}\n{score:.3f} after {stop:,} examples" for run, score in scores.items()]
    values, trials = [run.tuned[setting] for run in scores], [run.id for run in scores]
    return Series(values, [*scores.values()], colour, name, tips=tips, trials=trials, **look)


def _stars(peaks: list[tuple[str, float, float]], name: str) -> Series:
    tips = [f"{whose}\n{name}: {labels.value(value)}" for whose, value, _ in peaks]
    return Series([each[1] for each in peaks], [each[2] for each in peaks], INK, name, marker="star", tips=tips)


def _chart(state: SearchState, setting: str, metric: str, series: list[Series], runs: list[Trial], whose: str) -> Chart:
    """A run that diverged has no score, so it is drawn beyond the worst."""
    scores = [score for each in series for score in each.y] or [0.0]
    gap = 0.1 * (max(scores) - min(scores))
    worst = max(scores) + gap if metric == metrics.NLL else min(scores) - gap
    diverged = [run for run in runs if run.failure == "diverged"]
    tips, trials = [f"{describe.name_of(state, run)}\ndiverged" for run in diverged], [run.id for run in diverged]
    values = [run.tuned[setting] for run in diverged]
    marks = Series(values, [worst] * len(values), "#c23b3b", "diverged", marker="diamond", tips=tips, trials=trials)
    shown, noun = [each for each in (*series, marks) if each.x], tuning.noun(setting)
    ticks = log_ticks([value for each in shown for value in each.x]) if shown else []
    tab = f"{'NLL' if metric == metrics.NLL else 'F1'} by {labels.short(setting)}: {whose}"
    kind = "sampled" if whose == _SAMPLED else "swept"
    return Chart(f"Score against {noun}", noun, _HEADINGS[metric], shown, tab, kind, log_ticks=ticks)
