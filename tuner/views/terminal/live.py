"""A running search: a live table in a terminal, plain lines when piped."""

import time
from contextlib import suppress
from typing import IO, Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from qa.scoring import metrics, names
from qa.system.console import printable
from tuner.evidence import ranking
from tuner.history import events
from tuner.history.state import SearchState
from tuner.scheduling import packing, progress
from tuner.scheduling.dispatch import Dispatcher
from tuner.spec import labels
from tuner.views import answer, describe, tuning
from tuner.views.table import duration, table
from tuner.views.trial_tables import identity_cells, setting_columns

REDRAW_SECONDS, PLAIN_SECONDS, UNPLACED_SECONDS = 1.0, 30.0, 45.0
_BAR = 20
_CRITERIA = {"f1": names.F1, "nll": names.NLL, "span_f1": names.SPAN_F1}


class Display:
    def __init__(self, stream: IO[str]) -> None:
        self._console = Console(file=stream, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._console.on_broken_pipe = lambda: None  # type: ignore[method-assign]
        self._live = Live(
            console=self._console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        self._interactive = self._console.is_interactive
        self._began = self._drawn = time.monotonic()
        self._guess: str | None = None

    def __enter__(self) -> Self:
        """Begin the live table."""
        if self._interactive:
            self._live.start()
        self._drawn = time.monotonic()
        return self

    def __exit__(self, *exception: object) -> None:
        with suppress(OSError):
            self._live.stop()

    def say(self, *lines: str) -> None:
        with suppress(OSError):  # a closed terminal or a full disk must not end a search
            if lines:
                self._console.print(Text(printable("\n".join(lines))))

    def event(self, state: SearchState, event: events.Event) -> None:
        is_trial = isinstance(event, events.Created) and event.phase == "search"
        if is_trial and (tuned := tuning.outcome(state, state.trials[-1])):
            self.say(f"[{duration(time.monotonic() - self._began)}] {tuned}")
        line, is_warning = _event_line(state, event)
        if line and (is_warning or not self._interactive):
            self.say(f"[{duration(time.monotonic() - self._began)}] {line}")
        if isinstance(event, events.Evaluated) and event.stop == state.spec.budget and not state.confirming:
            before, self._guess = self._guess, answer.best_guess(state)
            if self._guess != before and not self._interactive:
                self.say(f"[{duration(time.monotonic() - self._began)}] {self._guess}")

    def tick(self, dispatcher: Dispatcher) -> None:
        if time.monotonic() - self._drawn < (REDRAW_SECONDS if self._interactive else PLAIN_SECONDS):
            return
        self._drawn = time.monotonic()
        if not self._interactive:
            self.say(self._progress(dispatcher))
            return
        lines = [*_rows(dispatcher, max(3, self._console.height - 6)), self._guess or "", self._progress(dispatcher)]
        with suppress(OSError):
            width = self._console.width
            self._live.update(Text("\n".join(printable(line)[:width] for line in lines)), refresh=True)

    def _progress(self, dispatcher: Dispatcher) -> str:
        state, active = dispatcher.state, dispatcher.active
        running = {number: each.progress for number, each in active.items() if each.progress and each.job.stops}
        share, left = progress.estimate(state, running, max(1, packing.slots(dispatcher.nodes(), state.spec.options)))
        bar = "#" * round(_BAR * share) + "." * (_BAR - round(_BAR * share))
        line = f"[{duration(time.monotonic() - self._began)}] {bar} {share:.0%}"
        line += "" if state.confirming else f", {len(state.trials)} of {state.spec.total_trials} trials begun"
        for runs in () if state.confirming else filter(None, (state.tuning, state.readings)):
            line += f", {labels.count(len(runs), describe.RUNS[runs[0].phase])}"
        if dispatcher.stopping_since is not None:
            return f"{line}; storing checkpoints and stopping"
        if any(each.job.to_measure for each in active.values()):
            return f"{line}; measuring what configurations cost"
        if any(not each.job.stops for each in active.values()):
            return f"{line}; timing trials alone"
        unplaced = sum(not each.placed and time.monotonic() - each.heard > UNPLACED_SECONDS for each in active.values())
        if scored := [each.name for each in state.unfinished.values() if each.id in active and not each.config.train]:
            return f"{line}; scoring {', '.join(scored)}"  # a speed of training says nothing of how long that takes
        line += "" if left is None else f", about {duration(left)} left"
        return line + (f"; {unplaced} waiting for the cluster to have room" if unplaced else "")


def _rows(dispatcher: Dispatcher, limit: int) -> list[str]:
    state, rows = dispatcher.state, []
    repeats = [trial for trial in state.all_trials if trial.phase not in ("search", "tune") and state.in_reach(trial)]
    shown = repeats + ([] if state.confirming else [*ranking.furthest_first(state), *reversed(state.tuning)])
    for trial in sorted(shown, key=lambda trial: trial.id not in dispatcher.active)[:limit]:
        now = dispatcher.active[trial.id].progress if trial.id in dispatcher.active and trial.unfinished else None
        measured = trial.latest.metrics if trial.latest else {}
        speed = (now and now.examples_per_s) or measured.get(metrics.TRAIN_SPEED)
        examples = min(trial.target, now.examples if now else trial.examples)
        row = {
            "outcome": "scoring" if now and now.evaluating else state.outcome(trial, live=True),
            "examples": f"{examples:,}" + (f"/{trial.target:,}" if trial.unfinished else ""),
            names.SHARED_SPEED: f"{speed:,.0f}" if speed else "",
        }
        rows.append(row | identity_cells(state, trial) | names.cells(measured))
    return table(
        rows, ["trial", "outcome", "examples", *names.JUDGED, names.SHARED_SPEED, *setting_columns(state).values()]
    )


def _event_line(state: SearchState, event: events.Event) -> tuple[str | None, bool]:
    """What to say of an event, and whether it is a warning."""
    if isinstance(event, events.Started | events.Measured | events.Ended):
        return None, False
    trial = state.all_trials[event.trial]
    name = trial.name if trial.phase == "search" else describe.name_of(state, trial)
    match event:
        case events.Created() if event.over_limit:
            return f"{trial.label} is not trained. {event.over_limit}", True
        case events.Created() if event.phase == "race":
            return f"{name} begins, in the race: {labels.assignments(event.tuned)}".removesuffix(": "), False
        case events.Created() if event.phase in ("tune", *tuning.READINGS):
            return f"{name} begins, for {event.target:,} examples", False
        case events.Created():
            origin = ", proposed by Optuna" if trial.proposed_by == "optuna" and trial.source is None else ""
            return f"{name} begins{origin}: {labels.assignments(event.point | event.tuned)}".removesuffix(": "), False
        case events.Promoted() if trial.phase == "tune":
            return f"{name} goes on to {event.target:,} examples, as the best value so far or next to it", False
        case events.Promoted() if event.cover:
            return f"{name} goes on to {event.target:,} examples, to cover the settings", False
        case events.Promoted() if event.audit:
            return f"{name} was stopped, and goes on to {event.target:,} examples for the audit", False
        case events.Promoted() if trial.reference or state.spec.grid:
            return f"{name} goes on to {event.target:,} examples", False
        case events.Promoted():
            return f"{name} goes on to {event.target:,} examples (ranked on {_CRITERIA[event.criterion]})", False
        case events.Evaluated():
            scores = names.line(event.metrics)
            if not trial.config.train:
                return f"{name}, without training: {scores}", False
            return (
                f"{name} at {event.stop:,}: {scores}  {event.metrics[metrics.TRAIN_SPEED]:,.0f} examples/s",
                False,
            )
        case events.AttemptStarted() if event.warning:
            return f"warning: {name}: {event.warning}", True
        case events.AttemptEnded() if event.failure:
            return f"{name} {event.failure}: {event.message}", True
        case events.AttemptEnded() if event.accumulation:
            share = f" on {event.gpus:g} of a GPU" if event.gpus else ""
            return f"{name} ran out of memory; it goes on with accumulation {event.accumulation}{share}", True
        case events.AttemptEnded() if event.died:
            return f"{name} lost its worker; it goes on from its checkpoint", True
    return None, False
