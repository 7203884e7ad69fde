"""The report's charts. Each is None when the search has nothing to show in it."""

import statistics
from collections import defaultdict

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from qa import metrics
from tuner.evidence import ranking
from tuner.evidence.comparison import Comparison
from tuner.evidence.decision import decide
from tuner.history.state import SearchState, Trial
from tuner.spec import labels
from tuner.views.report.drawing import COLOURS, GREY, INK, WIDTH, caption, panels

TITLES = {metrics.F1: "F1", metrics.SPAN_F1: "F1 when made to answer", metrics.NLL: "Dev NLL (lower is better)"}
MAX_LABELS, MAX_CURVES = 14, 200


def highlighted(state: SearchState) -> dict[int, str]:
    """A colour, the same in every chart, for each of the best trials that finished."""
    leaders = [group[0] for group in ranking.ranked_groups(state)]
    return {trial.id: colour for trial, colour in zip(leaders, COLOURS, strict=False)}


def fullest_rung(state: SearchState) -> int:
    return max(state.spec.rungs, key=lambda rung: (len(ranking.standing(state, rung)), rung))


def telling_metric(state: SearchState, rung: int) -> str:
    results = [trial.results[rung] for trial in ranking.standing(state, rung)]
    informative = all(ranking.clears_floor(state, each) or metrics.NLL not in each.metrics for each in results)
    return metrics.F1 if informative else metrics.NLL


def _floor(axes: Axes, state: SearchState, stops: list[int]) -> None:
    """The sample of the lower rungs has a floor of its own."""
    floors = [state.record.questions[state.spec.questions_at(stop)].floor for stop in stops]
    if len(set(floors)) == 1:
        axes.axhline(floors[0], color=INK, linestyle="--", linewidth=1, label="always abstaining")
    else:
        axes.plot(
            stops, floors, color=INK, linestyle="--", linewidth=1, drawstyle="steps-mid", label="always abstaining"
        )


def intervals(comparison: Comparison) -> Figure | None:
    (leader, *others), metric = comparison.ranked, comparison.metric
    if not others:
        return None
    figure, [axes] = panels(1, 0.9 + 0.35 * len(others))
    for place, other in enumerate(others):
        mean, low, high = gap = comparison.between(other, leader, metric)
        axes.errorbar(mean, place, xerr=(high - low) / 2, fmt="o", capsize=4, color=COLOURS[gap.clear])
    axes.axvline(0, color=INK, linewidth=1)
    axes.set_yticks(range(len(others)), [caption(each.trial.name) for each in others])
    axes.set(ylim=(len(others) - 0.5, -0.5), xlabel=f"{metric} minus that of {caption(leader.trial.name)}")
    return figure


def quality_and_cost(state: SearchState) -> Figure | None:
    decision, cost = decide(state), state.spec.objective.cost
    rung, front = decision.front_rung, decision.front
    if not front:
        return None
    trials, colours = ranking.standing(state, rung), highlighted(state)
    shown = [name for name in (metrics.F1, metrics.NLL) if name in front[0].results[rung].metrics]
    figure, axes = panels(len(shown), 3.1)
    for each, name in zip(axes, shown, strict=True):
        points = {t.id: (state.cost(t) / cost.scale, t.results[rung].metrics[name]) for t in trials}
        line = np.array(sorted(points[trial.id] for trial in front)).T
        joined = "o-" if name.endswith(ranking.criterion(state, front, rung)) else "o"
        each.plot(*line, joined, color=INK, linewidth=1, markersize=11, fillstyle="none", label="the front")
        costs, scores = zip(*points.values(), strict=True)
        each.scatter(costs, scores, c=[colours.get(number, GREY) for number in points], zorder=3)
        named = [*front, *(trial for trial in trials if trial.id in colours), *trials]
        _label_apart(each, {caption(trial.name): points[trial.id] for trial in named})
        each.set(title=f"{TITLES[name]} after {rung:,} examples", xlabel=cost.phrase)
        each.margins(0.17)
    _floor(axes[0], state, [rung])
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def _label_apart(axes: Axes, points: dict[str, tuple[float, float]]) -> None:
    """In order, but for those whose label would cover an earlier one."""
    room, placed = np.ptp([*points.values()], axis=0) * (0.2, 0.07) + 1e-9, list[tuple[float, float]]()
    for text, point in points.items():
        if len(placed) < MAX_LABELS and all((abs(np.subtract(point, other)) > room).any() for other in placed):
            axes.annotate(text, point, (8, 4), textcoords="offset points", fontsize=8)
            placed.append(point)


def curves(state: SearchState) -> Figure | None:
    trials, colours = [trial for trial in ranking.furthest_first(state) if trial.latest], highlighted(state)
    if not trials or len(state.spec.stops) < 2:
        return None
    figure, axes = panels(len(TITLES), 3.3)
    for each, (name, title) in zip(axes, TITLES.items(), strict=True):
        for trial in trials[:MAX_CURVES]:
            values = [result.metrics.get(name, np.nan) for result in trial.results.values()]
            look: dict = {"color": GREY, "linewidth": 1, "zorder": 1}
            if trial.id in colours:
                look = {"color": colours[trial.id], "label": caption(trial.name)}
            each.plot(list(trial.results), values, "o-", markersize=3, **look)
        for rung in state.spec.rungs:
            each.axvline(rung, color=GREY, linestyle=":", linewidth=1, zorder=0)
        each.set(title=title, xlabel="examples seen")
        each.locator_params("x", nbins=3)
        if len(state.spec.rungs) > 1:
            each.set(xscale="log", xticks=state.spec.rungs)
            each.xaxis.set_minor_locator(NullLocator())
        each.xaxis.set_major_formatter(lambda examples, place: f"{examples:,.0f}")
    _floor(axes[0], state, state.spec.stops)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def heads_by_blocks(state: SearchState) -> Figure | None:
    rung = fullest_rung(state)
    name, cells = telling_metric(state, rung), defaultdict(list)
    trials = ranking.standing(state, rung)
    for trial in [trial for trial in trials if not trial.reference] or trials:  # a reference may differ in much else
        if (model := trial.config.model).name == "qanet":
            sizes = model.model_dump()
            cells[sizes["heads"], sizes["blocks"]].append(trial.results[rung].metrics[name])
    if len(cells) < 2:
        return None
    heads, blocks = (sorted(set(values)) for values in zip(*cells, strict=True))
    means = np.array([[statistics.fmean(cells.get((h, b), [np.nan])) for b in blocks] for h in heads])
    figure, [axes] = panels(1, 1.1 + 0.55 * len(heads))
    image = axes.imshow(means, cmap="Blues" if name == metrics.F1 else "Blues_r", aspect="auto", origin="lower")
    for (h, b), values in cells.items():
        row, column = heads.index(h), blocks.index(b)
        dark = sum(image.to_rgba(means[row, column])[:3]) < 1.6
        text = f"{means[row, column]:.2f}" + (f" ({len(values)})" if len(values) > 1 else "")
        axes.text(column, row, text, ha="center", va="center", color="white" if dark else "black")
    for row, column in np.argwhere(np.isnan(means)):
        axes.text(column, row, "not tried", ha="center", va="center", color=GREY)
    axes.set_xticks(range(len(blocks)), map(str, blocks))
    axes.set_yticks(range(len(heads)), map(str, heads))
    axes.set(xlabel="blocks", ylabel="heads", title=TITLES[name])
    return figure


def effects(state: SearchState) -> Figure | None:
    rung = fullest_rung(state)
    name, sampled = telling_metric(state, rung), [t for t in ranking.standing(state, rung) if t.reference is None]
    tried = [key for key in state.spec.space if any(key in trial.point for trial in sampled)]
    if not tried:
        return None
    figure, axes = panels(len(tried), 2.3, across=5 if len(tried) == 5 else 4, share_y=True)
    for each, key in zip(axes, tried, strict=True):
        parameter = state.spec.space[key]
        values, scores = zip(
            *((t.point[key], t.results[rung].metrics[name]) for t in sampled if key in t.point), strict=True
        )
        if parameter.choice or (parameter.int and len(set(values)) <= 8):
            _by_level(
                each, [level for level in parameter.choice or sorted(set(values)) if level in values], values, scores
            )
        else:
            each.scatter(values, scores, s=14, color=COLOURS[0])
            if parameter.log:
                each.set_xscale("log")
                each.xaxis.set_minor_locator(NullLocator())
                each.set_xticks(ticks := np.geomspace(*parameter.bounds, 3), [f"{tick:.2g}" for tick in ticks])
        each.set_xlabel(caption(labels.short(key)))
    axes[0].set_ylabel(TITLES[name])
    return figure


def _by_level(axes: Axes, levels: list, values: tuple, scores: tuple[float, ...]) -> None:
    places = np.array([levels.index(value) for value in values])
    axes.scatter(places, scores, s=14, color=GREY)
    means = [np.array(scores)[places == place].mean() for place in range(len(levels))]
    axes.plot(means, "_-", markersize=14, markeredgewidth=2, linewidth=1, color=COLOURS[0])
    ticks = [caption(labels.value(level)) for level in levels]
    axes.set_xticks(range(len(levels)), ticks, rotation=90 * (len("".join(ticks)) > 18))
    axes.set_xlim(-0.5, len(levels) - 0.5)


def timeline(state: SearchState) -> Figure | None:
    """Each device has as many lanes as it ever ran attempts at once."""
    lanes: dict[str, list[list[tuple[Trial, float, float]]]] = defaultdict(list)
    periods = sorted(
        ((period, trial) for trial in state.all_trials for period in trial.periods), key=lambda p: p[0].began
    )
    for period, trial in periods:
        free = next((lane for lane in lanes[period.place] if lane[-1][2] <= period.began), None)
        if free is None:
            lanes[period.place].append(free := [])
        free.append((trial, period.began, period.ended))
    if not lanes:
        return None
    rows = [(f"{place}, slot {n}", lane) for place, own in lanes.items() for n, lane in enumerate(own, 1)]
    figure, [axes] = panels(1, min(12, 0.8 + 0.3 * len(rows)))
    figure.set_figwidth(WIDTH)
    colours = highlighted(state)
    for row, (_, lane) in enumerate(rows):
        fills = [colours.get(trial.id if trial.source is None else trial.source, GREY) for trial, _, _ in lane]
        bars = [(began / 60, (ended - began) / 60) for _, began, ended in lane]
        axes.broken_barh(bars, (row - 0.4, 0.8), facecolors=fills, edgecolor="white", linewidth=0.5)
        for trial, began, ended in lane:
            if ended - began > 0.012 * state.clock:
                number = trial.id if trial.source is None else trial.source
                ink = "white" if number in colours else "black"
                axes.text((began + ended) / 120, row, str(number), ha="center", va="center", fontsize=8, color=ink)
    axes.set_yticks(range(len(rows)), [caption(name) for name, _ in rows])
    axes.set(xlabel="minutes at work", xlim=(0, None), ylim=(len(rows) - 0.5, -0.5))
    return figure
