"""The charts of a search's answer: quality against cost, each setting's effect, and a confirmation's differences."""

import math
from collections.abc import Sequence

from qa.scoring import metrics, names
from tuner.evidence import ranking
from tuner.evidence.comparison import Comparison
from tuner.evidence.decision import decide
from tuner.evidence.effects import Effect
from tuner.evidence.intervals import Interval
from tuner.evidence.standings import Candidate
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.spec import labels
from tuner.views import answer, confirmation, describe, tuning
from tuner.views.report.marks import COLOURS, GREY, INK, Chart, Guide, Series, cell, log_ticks
from tuner.views.table import SMALL, UNKNOWN, doubt
from tuner.views.trial_tables import ordered

LOWER_NLL = "NLL (lower is better)"
MAX_NAMED = 8


def colours(state: SearchState) -> dict[int, str]:
    """A colour for each of the leading trials, the same in every chart. Those that the answer shows come first."""
    decision = decide(state)
    references = [trial for trial in state.trials if trial.reference]
    foremost = dict.fromkeys(trial.id for trial in [*decision.front, *references, *ordered(state)])
    palette = (*COLOURS, "#8e6bbf", "#8c564b", "#7f9a1f", "#e0529c", "#17a2a8", "#b8860b", "#5470e0", "#c23b3b")
    return dict(zip(foremost, palette, strict=False))


def front(state: SearchState, recommended: Trial | None) -> Chart | None:
    """One mark for each configuration, at the estimate that all runs give together."""
    decision, cost, colour = decide(state), state.spec.objective.cost, colours(state)
    standings, by_nll = decision.front_standings, decision.front_standings.criterion == "nll"
    if not standings.ranked:
        return None
    on_front = standings.front()

    def score(each: Candidate) -> Interval:
        return each.nll if by_nll and each.nll else each.f1

    def marks(group: Sequence[Candidate], colour: str, **look: object) -> Series:
        tips = [
            f"{each.trial.label}\n{answer.score_of(state, each)}\n{labels.count(len(each.runs), 'run')}"
            for each in group
        ]
        costs, scores = [each.cost / cost.scale for each in group], [score(each).mean for each in group]
        return Series(costs, scores, colour, tips=tips, trials=[each.trial.id for each in group], **look)  # type: ignore[arg-type]

    def named(each: Candidate) -> Series:
        chosen = each.trial is recommended
        return marks(
            [each],
            colour.get(each.trial.id, INK),
            name=f"{each.trial.name} (the choice)" if chosen else each.trial.name,
            detail="a reference" if each.trial.reference and state.spec.space else labels.assignments(each.trial.point),
            marker="star" if chosen else "diamond" if each.trial.reference else "dot",
            errors=[score(each).high - score(each).mean],
            labels=[each.trial.name],
        )

    choice = [each for each in standings.ranked if each.trial is recommended]
    references = [each for each in standings.ranked if each.trial.reference]
    shown = list(dict.fromkeys([*choice, *on_front[:MAX_NAMED], *references[:MAX_NAMED]]))
    others = [each for each in standings.ranked if each not in shown]
    series = [*map(named, shown)]
    if len(on_front) > 1:
        line = [each.cost / cost.scale for each in on_front], [score(each).mean for each in on_front]
        detail = f"the best {describe.models(state)} for their cost"
        series.insert(0, Series(*line, INK, "the front", detail, marker=None, line="solid"))
    if others:
        series.append(marks(others, GREY, name="others that got as far", marker="ring"))
    return Chart(
        f"Quality against cost, after {standings.rung:,} examples",
        cost.phrase,
        f"estimated {LOWER_NLL}" if by_nll else names.ESTIMATED_F1,
        series,
        tab=f"After {standings.rung:,} examples",
        log_ticks=log_ticks([each.cost / cost.scale for each in standings.ranked]),
        marked=[] if by_nll else _floor(state, standings.rung),
    )


def _floor(state: SearchState, rung: int) -> list[Guide]:
    floor = state.record.questions[state.spec.questions_at(rung)].floor
    return [Guide("y", floor, floor, "always abstaining")] if floor else []


def other_rungs(state: SearchState) -> list[Chart]:
    """Each rung has a chart of its own, since scores compare only at equal budgets."""
    rungs = [rung for rung in reversed(state.spec.rungs) if rung != decide(state).front_rung]
    return [_single_runs(state, rung, trials) for rung in rungs if (trials := ranking.standing(state, rung))]


def _single_runs(state: SearchState, rung: int, trials: list[Trial]) -> Chart:
    cost = state.spec.objective.cost
    by_nll = ranking.criterion(state, trials, rung) == "nll" and metrics.NLL in trials[0].results[rung].metrics
    score, heading = (names.NLL, LOWER_NLL) if by_nll else (names.F1, names.F1)
    searched = [each for each in trials if not each.reference]
    kinds = {
        ("references", "diamond", COLOURS[1]): [each for each in trials if each.reference],
        ("went on", "dot", COLOURS[0]): [each for each in searched if each.target > rung],
        ("went no further", "ring", COLOURS[3]): [each for each in searched if each.target <= rung],
    }
    series = [
        Series(
            [state.cost(trial) / cost.scale for trial in group],
            [trial.results[rung].metrics[names.KEYS[score]] for trial in group],
            colour,
            name,
            marker=marker,
            tips=[f"{trial.label}\n{names.line(trial.results[rung].metrics, [score])}" for trial in group],
            trials=[trial.id for trial in group],
        )
        for (name, marker, colour), group in kinds.items()
        if group
    ]
    return Chart(
        f"Single runs, after {rung:,} examples",
        cost.phrase,
        heading,
        series,
        tab=f"After {rung:,} examples",
        kind="single",
        log_ticks=log_ticks([state.cost(trial) / cost.scale for trial in trials]),
        marked=[] if by_nll else _floor(state, rung),
    )


def effects(state: SearchState) -> list[Chart]:
    """On F1, and on NLL. Like its sentence, each setting is shown at the highest rung that has an effect for it."""
    found = decide(state).effects
    highest = {each.setting: each.examples for each in reversed(found)}
    shown = [
        each
        for name in state.spec.varied
        for each in found
        if (each.setting, each.examples) == (name, highest.get(name))
    ]
    charts = []
    for unit in ("F1", "NLL"):
        if own := [each for each in shown if (each.metric == metrics.NLL) == (unit == "NLL")]:
            rungs = {each.examples for each in own}
            rows = [_change(each, max(rungs)) for each in own]
            margins = [answer.margin_for(state, each) for each in own]
            series, margin = _intervals(rows, [each.change for each in own], unit, margins), max(margins)
            band = [Guide("x", -margin, margin, "too small to matter")] if margin else []
            axis = f"change in {unit}, after {max(rungs):,} examples"
            title = f"What each setting does{tuning.effects_basis(state)}".replace(", ", ",\n", 1)
            kind = "margin" if margin else unit
            charts.append(Chart(title, axis, "", series, f"On {unit}", kind, rows, uprights=[0], marked=band))
    return charts


def _change(effect: Effect, usual: int) -> str:
    change = f"{labels.short(effect.setting)}\n{labels.value(effect.before)} → {labels.value(effect.after)}"
    return change + f" (at {effect.examples:,})" if effect.examples != usual else change


def _intervals(
    rows: list[str], found: list[Interval], unit: str, margins: list[float], trials: Sequence[int] = ()
) -> list[Series]:
    series, shown = (
        [],
        ["clear" if each.clear else doubt(each, margin) for each, margin in zip(found, margins, strict=True)],
    )
    for name, colour in {"clear": COLOURS[0], SMALL: COLOURS[2], UNKNOWN: GREY}.items():
        if places := [place for place, each in enumerate(shown) if each == name]:
            series.append(
                Series(
                    [found[place].mean for place in places],
                    places,
                    colour,
                    name,
                    marker="ring" if name == UNKNOWN else "dot",
                    errors=[found[place].high - found[place].mean for place in places],
                    tips=[f"{rows[place]}\n{answer.interval_text(found[place], unit)}" for place in places],
                    trials=[trials[place] for place in places] if trials else (),
                )
            )
    return series


def differences(comparison: Comparison) -> Chart | None:
    choice, metric = comparison.choice, comparison.metric
    others = [each for each in comparison.ranked if each is not choice]
    if not others:
        return None
    rows, gaps = [each.trial.name for each in others], [comparison.between(each, choice, metric) for each in others]
    margins = [confirmation.margin_for(comparison, metric)] * len(gaps)
    series = _intervals(rows, gaps, metric, margins, [each.trial.id for each in others])
    title = f"Differences on the held-out questions (look {comparison.look} at them)"
    return Chart(title, f"{metric} minus that of {choice.trial.name}", "", series, rows=rows, uprights=[0])


def heat_map(state: SearchState) -> Chart | None:
    """For a grid over two settings. The colours span at least the noise, so that noise looks flat."""
    standings = decide(state).standings
    if not state.spec.grid or len(state.spec.varied) != 2:
        return None
    (down, first), (across, second) = state.spec.varied.items()
    whole = [each for each in standings.searched if each.trial.point.keys() >= {down, across}]
    cells = {(each.trial.point[down], each.trial.point[across]): each for each in whole}
    if len(cells) < 2:
        return None
    low, high = min(each.f1.mean for each in cells.values()), max(each.f1.mean for each in cells.values())
    noise = standings.noise if math.isfinite(standings.noise) else 0.0
    reach = max((high - low) / 2, 3 * noise, 2 * state.spec.objective.margin, 1.0)
    scale = (low + high) / 2 - reach, (low + high) / 2 + reach
    return Chart(
        f"Mean F1 of the {describe.models(state)}, after {standings.rung:,} examples",
        labels.short(across),
        labels.short(down),
        [
            cell(first.values.index(row), second.values.index(column), each.f1.mean, scale, each.trial.id)
            for (row, column), each in cells.items()
            if row in first.values and column in second.values
        ],
        rows=[*map(labels.value, first.values)],
        columns=[*map(labels.value, second.values)],
    )
