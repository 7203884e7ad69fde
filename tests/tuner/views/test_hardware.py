"""The idle share and the timeline, on journals whose truth is known."""

import pytest

from tests.support.searches import BASE, record_of
from tuner.history.events import AttemptEnded, AttemptStarted, Created, Ended, Started
from tuner.history.state import SearchState
from tuner.scheduling.packing import Node, describe
from tuner.views.report.hardware import idle_share, timeline


def state_of(starts, gpus=0.0):
    """Each start is its node, its first and last second, and its attempts as (device, from, until)."""
    state = SearchState(record_of(BASE))
    for node, began, ended, attempts in starts:
        events = [Started(time=began, options=state.spec.options, hardware=describe([node]))]
        for trial, (device, first, last) in enumerate(attempts, len(state.all_trials)):
            events += [
                Created(time=first, trial=trial, point={}, config=state.spec.config({}), target=900),
                AttemptStarted(time=first, trial=trial, examples=0, device="", place=f"n/{device}", gpus=gpus, cpus=1),
                *([AttemptEnded(time=last, trial=trial)] if last else []),
            ]
        for event in sorted([*events, Ended(time=ended, state="interrupted")], key=lambda event: event.time):
            state.apply(event)
    return state


def test_cores_that_were_never_used_are_idle_and_a_pause_between_starts_is_not():
    first = (Node(4, 0, 8), 0, 100, [("cpu", 0, 100), ("cpu", 50, 100)])
    second = (Node(1, 0, 8), 5000, 5100, [("cpu", 5050, None)])
    state = state_of([first, second])
    assert idle_share(state) == (pytest.approx(1 - 200 / 500), "core")
    assert timeline(state).rows == ["node 1, core 1", "node 1, core 2"]


def test_a_card_is_busy_once_however_many_trials_share_it():
    attempts = [("gpu0", 0, 60), ("gpu0", 20, 80), ("gpu1", 50, 100)]
    state = state_of([(Node(16, 4, 64), 0, 100, attempts)], gpus=0.5)
    assert idle_share(state) == (pytest.approx(1 - 130 / 400), "GPU")
    assert timeline(state).rows == ["node 1 gpu0, slot 1", "node 1 gpu0, slot 2", "node 1 gpu1"]
