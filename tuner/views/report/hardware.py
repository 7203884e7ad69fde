"""How the hardware was used: which attempt held which card or core, and how much of it stood idle."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from tuner.history.state import SearchState
from tuner.history.trial import AttemptPeriod, Trial
from tuner.views.describe import name_of
from tuner.views.report.marks import COLOURS, Chart, Series
from tuner.views.table import duration

_PHASES = {"search": "trials", "race": "the race", "confirm": "the confirmation", "tune": "tuning"}
_PHASES |= {"shared": "at shared values", "equal_cost": "at equal cost"}
MAX_LABELLED = 150


class Attempt(NamedTuple):
    trial: Trial
    period: AttemptPeriod


def attempts(state: SearchState) -> list[Attempt]:
    """In the order in which they began. One that is still running lasts until the latest event."""
    found = [
        Attempt(trial, replace(period, ended=state.clock) if trial.attempt and period is trial.periods[-1] else period)
        for trial in state.all_trials
        for period in trial.periods
    ]
    return sorted(found, key=lambda each: each.period.began)


def idle_share(state: SearchState) -> tuple[float, str] | None:
    """The share of the GPUs' time in which one ran no attempt; without GPUs, of the cores' time. And which it is."""
    periods = [each.period for each in attempts(state)]
    unit = "GPU" if any(period.gpus for period in periods) else "core"
    had = used = 0.0
    for (began, hardware), (ended, _) in pairwise([*state.starts, (state.clock, "")]):
        own = [period for period in periods if began <= period.began < ended and (period.gpus or unit == "core")]
        if unit == "GPU":
            cards = {period.place for period in own}
            stretches = [each for card in cards for each in _held([one for one in own if one.place == card])]
            seen, busy = float(len(cards)), sum(seconds for seconds, _ in stretches)
        else:
            seen = max((cores for _, cores in _held(own)), default=0)
            busy = sum(period.cpus * (period.ended - period.began) for period in own)
        declared = re.search(rf"([\d.]+) {unit}", hardware)  # as `packing.describe` wrote it; a cluster may have grown
        had, used = had + max(seen, float(declared[1]) if declared else 0) * (ended - began), used + busy
    return (max(0.0, 1 - used / had), unit) if periods and had else None


def _held(periods: list[AttemptPeriod]) -> list[tuple[float, float]]:
    """For each stretch of time in which any of these ran: its seconds, and the cores that they held."""
    changes = sorted(each for one in periods for each in ((one.began, one.cpus), (one.ended, -one.cpus)))
    seconds = (later - time for (time, _), (later, _) in pairwise(changes))
    stretches = zip(seconds, accumulate(change for _, change in changes), strict=False)
    return [(length, cores) for length, cores in stretches if round(cores, 6) > 0]


def summary(state: SearchState) -> str | None:
    if (idle := idle_share(state)) is None:
        return None
    return (
        f"The search ran for {duration(state.clock)} (hardware: {state.hardware}). "
        f"The {idle[1]}s were idle for {idle[0]:.0%} of that time."
    )


def timeline(state: SearchState) -> Chart | None:
    """Each card, or each node's CPU, has as many lanes as it ever ran attempts at once."""
    lanes: dict[str, list[list[Attempt]]] = defaultdict(list)
    for attempt in attempts(state):
        place, began = attempt.period.place, attempt.period.began
        free = next((lane for lane in lanes[place] if lane[-1].period.ended <= began), None)
        if free is None:
            lanes[place].append(free := [])
        free.append(attempt)
    rows = [(place, number, lane) for place in sorted(lanes) for number, lane in enumerate(lanes[place], 1)]
    placed = [(row, attempt) for row, (_, _, lane) in enumerate(rows) for attempt in lane]
    series = [
        _bars(state, own, name, colour, labelled=len(placed) <= MAX_LABELLED)
        for (phase, name), colour in zip(_PHASES.items(), COLOURS, strict=False)
        if (own := [(row, attempt) for row, attempt in placed if attempt.trial.phase == phase])
    ]
    names = [_lane_name(place, number, lane, len(lanes[place])) for place, number, lane in rows]
    return Chart("Attempts on each card or core", "minutes at work", "", series, rows=names) if rows else None


def _lane_name(place: str, number: int, lane: list[Attempt], lanes: int) -> str:
    node = place.removesuffix(" cpu")
    if not lane[0].period.gpus and lane[0].period.cpus == 1:
        return f"{node}, core {number}"
    return f"{node}, slot {number}" if lanes > 1 else node


def _bars(state: SearchState, placed: list[tuple[int, Attempt]], name: str, colour: str, labelled: bool) -> Series:
    trials, periods = [each.trial for _, each in placed], [each.period for _, each in placed]
    return Series(
        [period.began / 60 for period in periods],
        [row for row, _ in placed],
        colour,
        name,
        lengths=[(period.ended - period.began) / 60 for period in periods],
        labels=[trial.name for trial in trials] if labelled else (),
        tips=[f"{name_of(state, trial)}\n{duration(period.ended - period.began)}" for _, (trial, period) in placed],
        trials=[trial.id for trial in trials],
    )
