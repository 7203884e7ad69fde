"""Forecasts and time budgets, from made-up speeds."""

import pickle
import re
import time

import pytest

from qa import UserError
from qa.data.corpus import Miniature
from tests.support import inline
from tests.support.searches import BASE, card_of, play, record_of, scores, spec_of
from tuner.commands.request import load_spec, open_space
from tuner.evidence.decision import decide
from tuner.history.state import SearchState
from tuner.scheduling import forecast, progress
from tuner.scheduling.jobs import SpeedTest
from tuner.scheduling.packing import Node, Request
from tuner.spec.search_file import amend_spec
from tuner.worker.attempt import run_attempt
from tuner.worker.measuring import time_steps

SEARCH = BASE | {"budget": 90_000, "trials": 28, "references": ["bidaf"], "time_budget": "1h"}


def measured(document, corpus, cores=2, gpus=0, card=None, peak=1000, shared=None, speed=100):
    spec = spec_of(document) if isinstance(document, dict) else document

    def made_up(configs, request):
        return [SpeedTest(speed, peak, 1, "made up", flops=10) for _ in configs]

    return spec, forecast.measure(spec, corpus, [Node(cores, gpus, 64)], card, made_up, shared)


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
    assert found.totals(spec) == pytest.approx((28, trained, 30 * trained), rel=0.02)
    _, wide = measured(SEARCH, corpus, cores=50)
    assert wide.seconds(spec) == pytest.approx(spec.budget / 100, rel=0.1)


def test_a_measured_share_of_a_gpu_sets_how_many_run_at_once(corpus):
    _, found = measured(SEARCH | {"gpus_per_trial": "auto"}, corpus, cores=16, gpus=1, card=card_of(16_000), peak=2000)
    assert (found.request.gpus, found.slots) == (0.25, 4)
    assert found.points[0].examples_per_s == 25  # they take turns, unless they were timed to do better


def the_hour(corpus, speed, cards=1):
    """The default search on SQuAD's size, and its notices, on cards that gain half from being shared by two."""
    spec = load_spec(open_space("qanet_size_tradeoff"), "gpu", {}, 130_000)
    hardware = {"cores": 8 * cards, "gpus": cards, "card": card_of(), "shared": {1: 100, 2: 150, 4: 155}}
    found = measured(spec, corpus, speed=speed, **hardware)[1]
    changes = forecast.fit(spec, found, 3600, {})
    fitted = amend_spec(spec, changes)
    assert 0.75 * 3600 < found.seconds(fitted) <= 0.9 * 3600
    assert (found.slots, found.points[0].examples_per_s) == (2 * cards, 0.75 * speed)
    return fitted, " ".join(forecast.shortfall(spec, found, changes, 0))


def test_more_cards_give_more_trials_in_the_same_hour(corpus):
    (one, notice), (four, _) = the_hour(corpus, 3000), the_hour(corpus, 3000, cards=4)
    assert (one.budget, four.budget, one.options.race, notice) == (260_000, 260_000, 6, "")
    assert 20 < one.options.trials < four.options.trials / 4


def test_a_slow_card_gives_up_trials_and_race_runs_before_it_shortens_runs_and_says_so(corpus):
    few, notice = the_hour(corpus, 700)
    assert (few.budget, few.options.race) == (260_000, few.options.trials - 1)
    assert notice.startswith(f"Only {few.options.trials} trials fit 1h, and it needs 21")
    short, notice = the_hour(corpus, 200)
    assert (short.options.trials, short.options.race) == (5, 4)
    assert f"cut to {short.budget:,}" in notice
    minutes = int(re.search(r"time_budget=(\d+)m", notice)[1])
    assert minutes == pytest.approx(60 * 260_000 / short.budget, rel=0.05)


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
