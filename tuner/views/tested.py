"""The tests of effects, in words, as a table and for programs."""

import math
import shlex
from typing import Any

from tuner.evidence.decision import decide
from tuner.evidence.findings import Findings
from tuner.evidence.tested import POWER, Tested, detectable
from tuner.history.events import EffectTest, Side
from tuner.history.state import SearchState
from tuner.spec import labels
from tuner.spec.scale import RATE
from tuner.views.confirmation import margin_for
from tuner.views.table import UNKNOWN, Table, doubt


def announcement(state: SearchState, tests: list[EffectTest]) -> list[str]:
    """Before anything is trained."""
    effects, lines = state.effects_tested + sum(state.earlier_test(test) is None for test in tests), []
    for test in tests:
        lines.append(f"Testing {_sides(test)}, on the same {test.seeds} fresh seeds.")
        if math.isfinite(least := detectable(state, test, effects)):
            lines.append(
                f"{test.seeds} seeds can detect a difference of about {least:.1f} F1: one so large comes out clear "
                f"{POWER:.0%} of the time. More seeds, with --seeds, detect a smaller one."
            )
        elif not decide(state).standings.above_floor:
            lines.append(
                "No model is clearly above the F1 of always abstaining, so the search cannot say what difference "
                "these seeds can detect."
            )
        else:
            lines.append("The noise in F1 is not yet known, so nor is the difference that these seeds can detect.")
    return lines + _allowance(effects)


def lines(findings: Findings) -> list[str]:
    found = [line for each in findings.tested for line in _result(findings, each)]
    return found + _allowance(findings.state.effects_tested) if found else []


def _allowance(effects: int) -> list[str]:
    if effects < 2:
        return []
    return [
        f"This search has {effects} tests of effects. Each interval, the earlier ones too, is widened so that all of "
        "them together hold 95% of the time."
    ]


def _sides(test: EffectTest) -> str:
    first, other = (f"{side.label} ({values})" if (values := _values(side)) else side.label for side in test.sides)
    held = {name: value for name, value in test.other.point.items() if test.first.point.get(name) == value}
    return f"{other} against {first}" + (f", with {labels.assignments(held)}" if held else "")


def _values(side: Side) -> str:
    """A result holds at the rate that it was trained at, tuned or not."""
    parts = [f"tuned to {labels.assignments(side.tuned)}"] if side.tuned else []
    if side.config.train and RATE not in side.tuned:
        parts.append(f"{labels.assignments({RATE: side.config.optimizer.lr})}, not tuned")
    return "; ".join(parts)


def _result(findings: Findings, tested: Tested) -> list[str]:
    test, change, comparison = tested.test, tested.change, tested.comparison
    title = f"The test of {_sides(test)}"
    if tested.is_open:
        command = shlex.join(["python", "-m", "tuner", "confirm", str(findings.folder), "--effect", test.name])
        return [f"{title}, is running." if findings.live else f"{title}, was interrupted. To go on: {command}"]
    if change is None or comparison is None:
        return [f"{title}, has no result: both sides finished on fewer than two seeds."]
    mean, low, high = _figures(tested)
    lines = [
        f"{title}: {_verdict(tested)}. The difference is {mean} {tested.metric} ({_level(tested)} interval {low} to "
        f"{high}), on {tested.pairs} fresh seeds and {len(comparison.paragraphs):,} {comparison.questions}, which "
        f"have had {labels.count(comparison.look, 'look')}."
    ]
    if tested.metric == "NLL":
        lines.append("Neither side clearly beats always abstaining, so they are compared by NLL, where less is better.")
    if lost := test.seeds - tested.pairs:
        lines.append(f"This leaves out {labels.count(lost, 'seed')} on which a run diverged or failed.")
    return lines


def _level(tested: Tested) -> str:
    return f"{100 * tested.level:.4g}%"


def _figures(tested: Tested) -> list[str]:
    return [format(each, "+.3f" if tested.metric == "NLL" else "+.2f") for each in tested.change or ()]


def _verdict(tested: Tested) -> str:
    change, comparison = tested.change, tested.comparison
    assert change is not None
    assert comparison is not None
    if not change.clear:
        unclear = doubt(change, margin_for(comparison, tested.metric))
        return f"which is better is {unclear}" if unclear == UNKNOWN else f"the gap is {unclear}"
    better = tested.test.other if (change.mean > 0) == (tested.metric != "NLL") else tested.test.first
    return f"{better.label} is better"


def table(findings: Findings) -> Table:
    rows = [
        {"model": each.test.other.label, "against": each.test.first.label, "metric": each.metric}
        | dict(zip(("difference", "low", "high"), _figures(each), strict=True))
        | {"level": _level(each), "seeds": str(each.pairs), "verdict": _verdict(each)}
        | {"model at": _values(each.test.other), "against at": _values(each.test.first)}
        | {"look": str(findings.state.looks)}
        for each in findings.tested
        if each.change
    ]
    return Table.of(rows)


def as_json(findings: Findings) -> list[dict[str, Any]]:
    """JSON has no infinity, so a figure that is unknown is null."""
    entries = []
    for each in findings.tested:
        change = each.change
        figures = zip(("estimate", "low", "high"), change or [math.nan] * 3, strict=True)
        first, other = (side.model_dump(exclude={"config"}) for side in each.test.sides)
        entries.append(
            {"effect": each.test.name, "from": first, "to": other, "finished": not each.is_open, "seeds": each.pairs}
            | {"metric": each.metric, "level": each.level, "clear": bool(change and change.clear)}
            | {name: value if math.isfinite(value) else None for name, value in figures}
        )
    return entries
