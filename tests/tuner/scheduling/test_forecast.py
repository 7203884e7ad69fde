"""Forecasts and time budgets, from made-up speeds."""

import pickle
import time

import pytest

from qa import UserError
from qa.data.corpus import Miniature
from tests.support import inline
from tests.support.searches import BASE, play, record_of, scores, spec_of
from tuner.evidence.decision import decide
from tuner.history.state import SearchState
from tuner.scheduling import forecast, progress
from tuner.scheduling.jobs import SpeedTest
from tuner.scheduling.packing import Node, Request
from tuner.spec.search_file import amend_spec
from tuner.worker.attempt import run_attempt
from tuner.worker.measuring import time_steps

SEARCH = BASE | {"budget": 90_000, "trials": 28, "references": ["bidaf"], "time_budget": "1h"}


def measured(document, corpus, cores=2, gpus=0, card_mb=None, peak=1000):
    spec = spec_of(document)

    def made_up(configs, request):
        return [SpeedTest(100, peak, 1, "made up") for _ in configs]

    return spec, forecast.measure(spec, corpus, [Node(cores, gpus, 64)], card_mb, made_up)


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("10m", 600), ("2h", 7200), ("1h30m", 5400), ("1.5 Hours", 5400)]
)
def test_durations(text, seconds):
    assert spec_of(BASE | {"time_budget": text}).options.seconds == seconds


@pytest.mark.parametrize("text", [600, "soon", "0m", "-2h", "5 months", "9999d", True])
def test_what_is_not_a_duration_is_refused(text):
    with pytest.raises(UserError, match=r"time_budget is .* 10m"):
        spec_of(BASE | {"time_budget": text})


def test_the_forecast_is_the_work_that_the_plan_really_does(corpus):
    spec, found = measured(SEARCH, corpus, cores=1)
    trained = sum(trial.target for trial in play(SEARCH, lambda trial, stop: scores(trial.id)).trials)
    assert found.seconds(spec) == pytest.approx(trained / 100, rel=0.02)
    _, wide = measured(SEARCH, corpus, cores=50)
    assert wide.seconds(spec) == pytest.approx(spec.budget / 100, rel=0.1)


def test_a_measured_share_of_a_gpu_sets_how_many_run_at_once(corpus):
    _, found = measured(SEARCH | {"gpus_per_trial": "auto"}, corpus, cores=16, gpus=1, card_mb=16_000, peak=2000)
    assert (found.request.gpus, found.slots) == (0.25, 4)


@pytest.mark.parametrize("seconds", [200, 3600, 36_000])
def test_a_plan_fills_its_time(seconds, corpus):
    spec, found = measured(SEARCH, corpus)
    fitted = amend_spec(spec, forecast.fit(spec, found, seconds, {}))
    assert 0.7 * seconds < found.seconds(fitted) <= 0.9 * seconds
    assert (fitted.budget < spec.budget) == (seconds == 200)
    assert fitted.options.trials >= 10


def test_what_the_user_gave_stands(corpus):
    spec, found = measured(SEARCH, corpus)
    assert forecast.fit(spec, found, 36_000, {"trials": 28}) == {"trials": 28}
    assert forecast.fit(spec, found, 600, {"trials": 28})["trials"] == 28
    for seconds, given in ((600, {"budget": 90_000}), (5, {})):
        with pytest.raises(UserError, match="too short"):
            forecast.fit(spec, found, seconds, given)


def test_a_search_that_runs_short_of_time_begins_nothing_new_and_still_has_a_choice():
    calls = iter([True] * 2)
    state = play(BASE, lambda trial, stop: scores(trial.id), in_time=lambda trial: next(calls, False))
    assert [trial.target for trial in state.trials] == [900, 100]


def test_one_more_trial_must_leave_the_time_for_the_finishers_and_the_race():
    document = BASE | {"budget": 90_000, "trials": 30, "rungs": 2, "finishers": 5, "race": 6}
    asked = []

    def in_time(trial):
        asked.append(progress.seconds_to_conclude(state, slots=2) if trial == "another" else None)
        return trial != "another" or len(state.trials) < 8

    state = SearchState(record_of(document))
    play(document, lambda trial, stop: scores(trial.id), state=state, in_time=in_time)
    needed = [round(each / 907, 1) for each in asked if each]  # in whole runs
    assert needed[:3] == [1, 1, 4.5]  # with three trials: (one more + two finishers) / 2 slots, and 3 rounds of racing
    assert (len(state.trials), len(state.reached[90_000]), len(state.race)) == (8, 5, 6)


def test_time_is_up_only_once_there_is_a_choice(corpus, tmp_path):
    with inline.dispatcher_for(inline.create(tmp_path, corpus)) as dispatcher:
        dispatcher.deadline = time.monotonic()
        while job := dispatcher.next_job():
            assert not dispatcher.out_of_time
            dispatcher.ended(job, run_attempt(job, lambda message, job=job: dispatcher.receive(job, message), "here"))
        assert dispatcher.out_of_time
        assert [decide(dispatcher.state).trial] == dispatcher.state.trials


def test_a_speed_test_runs_on_a_miniature_that_has_travelled(corpus, monkeypatch):
    monkeypatch.setattr("tuner.worker.measuring.SECONDS", 0)
    small = pickle.loads(pickle.dumps(Miniature(corpus, 50)))
    assert small.train.ids == corpus.train.ids[::10]
    assert small.train.span_text(7, 0, 20) == corpus.train.span_text(70, 0, 20)
    spec = spec_of(inline.SEARCH)
    assert time_steps(spec.config({}), small, Request(1, 0, 1)).examples_per_s > 0
    assert time_steps(spec.config({"model.behaviour": "raise"}), small, Request(1, 0, 1)).startswith("ValueError")
