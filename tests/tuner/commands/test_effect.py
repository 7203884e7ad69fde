"""`confirm --effect`: the real command on a trivial model, its sides on made-up scores, and its interval's errors."""

import csv
import math
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import tuner
from qa import UserError
from tests.support import inline, rayless
from tests.support.commands import call, status
from tests.support.searches import TRIVIAL, play, scores
from tests.tuner.plans.test_tuning import GRID, OPTIMIZERS, SIZES, by_optimizer, by_width, peaked
from tuner import cli
from tuner.evidence.decision import decide
from tuner.evidence.findings import Findings
from tuner.evidence.intervals import paired_difference
from tuner.evidence.tested import detectable
from tuner.history.events import Checkpointed, Ended, Started
from tuner.history.journal import Journal
from tuner.plans.confirm import request
from tuner.spec.scale import RATE
from tuner.storage.folder import open_folder
from tuner.views import tested

SEARCH = {"plan": "grid", "model": TRIVIAL, "optimizer.warmup": 0, "batch_size": 16, "budget": 64, "seeds": 1}
SEARCH |= {"time_alone": "none", "tune": {RATE: [0.01, 0.03]}, "optimizer.schedule": "late_decay"}
SEARCH |= {"references": {"plain": {}, "wide": {"model.size": 9}, "small batch": {"batch_size": 8}}}


@pytest.fixture(scope="module")
def searched(corpus, tmp_path_factory):
    folder = inline.create(tmp_path_factory.mktemp("searched"), corpus, SEARCH)
    inline.store_models(folder, inline.finish(folder))
    return folder.path


@pytest.fixture
def folder(searched, tmp_path, monkeypatch):
    rayless.replace_ray(monkeypatch, tmp_path)
    monkeypatch.setattr("tuner.worker.attempt.TIMING_SECONDS", 0.01)
    return open_folder(shutil.copytree(searched, tmp_path / "copy"))


def run_test(folder, effect, seeds=None, **options):
    return inline.finish(folder, confirm=request(Journal(folder).state, seeds, [], effect), **options)


def ended(document, score):
    state = play(document, score)
    state.apply(Ended(state="finished"))
    return state


def test_an_effect_is_tested_at_tuned_values_and_shown_everywhere_and_the_choice_stands(folder, capsys):
    before, weights = status(folder.path), folder.read("best/weights.safetensors")
    result = call(cli.main, ["confirm", folder.path, "--effect", "model.size"], capsys)
    assert result.code == 0, result.err
    assert result.out.index("can detect") < result.out.index("begins")
    after, state = status(folder.path), Journal(folder).state
    rates = {trial.name: trial.tuned[RATE] for trial in state.trials}
    assert [(run.name, run.config.seed, run.config.optimizer.lr) for run in state.fresh] == [
        (name, 1_000_000 + seed, rates[name]) for seed in range(3) for name in ("plain", "wide")
    ]
    (found,), (own,) = after["decision"]["tested"], Findings(folder, state).tested
    assert after["decision"] == before["decision"] | {"looks": 1, "tested": [found]}
    assert folder.read("best/weights.safetensors") == weights
    plain, wide = (each.mean(found["metric"]) for each in own.comparison.contenders)
    assert (found["estimate"], found["seeds"], found["level"]) == pytest.approx((wide - plain, 3, 0.95))
    assert own.comparison.questions == "held-out questions"
    (row,) = csv.DictReader(folder.read("tables/tested.csv").decode().splitlines())
    assert (row["model"], float(row["high"])) == ("wide", pytest.approx(found["high"], abs=0.01))
    for text in (result.out, call(cli.main, ["status", folder.path], capsys).out, folder.read("report.html").decode()):
        assert f"{row['verdict']}. The difference is" in text
        assert "since it was confirmed" not in text

    tuner.confirm_search(folder.path, effect="small batch")
    assert "2 tests of effects. Each interval, the earlier ones too, is widened" in capsys.readouterr().out
    widened = status(folder.path)["decision"]["tested"][0]
    assert (widened["estimate"], widened["level"]) == pytest.approx((found["estimate"], 0.975))
    assert widened["high"] > found["high"]
    assert len(Journal(folder).state.fresh) == 9


def test_a_killed_test_resumes_takes_more_seeds_and_goes_out_of_date_with_the_budget(folder, searched, tmp_path):
    def kill(event):
        if isinstance(event, Checkpointed) and event.trial == first + 1:
            raise inline.Killed

    def results(state):
        return [(run.name, run.config.seed, run.latest.metrics["dev/nll"]) for run in state.fresh]

    first = len(Journal(folder).state.all_trials)
    with pytest.raises(inline.Killed):
        run_test(folder, "wide", 2, observe=kill, checkpoint_seconds=1e-6)
    assert tested.lines(Findings(folder, Journal(folder).state))[0].endswith("--effect wide")
    state = run_test(folder, "model.size", checkpoint_seconds=120)
    assert (len(state.fresh), state.looks) == (4, 1)
    state = run_test(folder, "wide", 3)
    assert results(state) == results(run_test(open_folder(shutil.copytree(searched, tmp_path / "other")), "wide"))
    assert (state.looks, state.effects_tested) == (2, 1)
    with pytest.raises(UserError, match="already has 3"):
        request(state, 2, [], "wide")
    state = inline.grow(folder, {"budget": 80})
    assert (Findings(folder, state).tested, state.looks, state.effects_tested) == ([], 2, 1)


def test_a_confirmations_runs_serve_again_and_its_answer_stands(folder):
    before = Findings(folder, inline.confirm(folder, 2))
    after = Findings(folder, run_test(folder, "wide", 3))
    assert (len(before.state.fresh), len(after.state.fresh), after.tested[0].pairs) == (6, 8, 3)
    assert (after.confirmed, after.choice.id, after.comparison.look) == (True, before.choice.id, 1)
    assert [len(each.runs) for each in after.comparison.contenders] == [2, 2, 2]


def test_under_asha_each_side_is_the_best_configuration_with_one_value_changed_at_its_own_best_rate():
    state = ended(SIZES, peaked(by_width, 0.2))
    asked = request(state, None, [], "model.width")
    state.apply(Started(options=state.spec.options, hardware="", confirm=asked))
    best = decide(state).best_searched.trial
    play(None, peaked(by_width), state=state)
    assert [run.point for run in state.fresh] == [best.point | {"model.width": width} for width in (8, 64)] * 3
    assert all(0.6 < run.config.optimizer.lr / by_width(run) < 1.6 for run in state.fresh)
    assert [run.config.model.width for run in state.fresh] == [8, 64] * 3


def test_under_asha_a_reference_meets_the_best_configuration_and_a_searched_setting_is_tested_in_that_alone():
    references = {"a": {"model.width": 24}, "b": {"model.width": 48}}
    state = ended(SIZES | {"references": references}, peaked(by_width, 0.2))
    best = decide(state).best_searched.trial
    (width,) = request(state, None, [], "model.width").effects
    assert [side.point["model.width"] for side in width.sides] == [8, 64]
    for name in references:
        (test,) = request(state, None, [], name).effects
        assert (test.first.point, test.other.reference) == (best.point, name)
    assert test.first.config in [side.config for side in width.sides]  # so that its runs serve both tests


def test_a_setting_means_the_reference_that_differs_in_it_alone_and_a_mistake_lists_what_can_be_tested():
    references = OPTIMIZERS["references"] | {"both": {"optimizer.name": "adadelta", "model.width": 8}}
    state = ended(GRID | {"references": references}, peaked(by_optimizer))
    (test,) = request(state, None, [], "optimizer.name").effects
    assert [(side.label, side.config.optimizer.lr) for side in test.sides] == [
        ("adam", pytest.approx(0.007, rel=0.25)),
        ("adadelta", pytest.approx(2, rel=0.25)),
    ]
    with pytest.raises(UserError, match=r"can be tested: adadelta, optimizer.name, both, model.width.$"):
        request(state, None, [], RATE)
    with pytest.raises(UserError, match="--include"):
        request(state, None, ["adam"], "both")


def simulated(rng, seeds, gap, tests, noise=1.0):
    """How often the interval is clear. Each seed and each paragraph has its luck, and a liking for one side."""
    paragraphs, clear = np.repeat(np.arange(20), 2), 0
    for _ in range(400):
        shared = rng.normal(0, 3, (seeds, 1))
        a, b = (shared + rng.normal(0, noise, (seeds, 1)) + rng.normal(0, 2, 20)[paragraphs] for _ in range(2))
        clear += paired_difference(a + gap, b, paragraphs, tests).clear
    return clear / 400


@pytest.mark.parametrize(("seeds", "tests", "noise"), [(3, 1, 1), (3, 1, 20), (10, 1, 0.1), (5, 5, 1)])
def test_equal_sides_are_seldom_called_different(seeds, tests, noise):
    assert simulated(np.random.default_rng(0), seeds, 0, tests, noise) <= 0.05 / tests + 0.015


def test_the_difference_that_is_called_detectable_is_found_four_times_in_five():
    rng = np.random.default_rng(0)
    document = GRID | {"tune": "none", "seeds": 10, "space": {"model.width": [8, 16, 32, 64]}}
    state = ended(document, lambda trial, stop: scores(1, 70 + rng.normal(0, 5)))
    dev = SimpleNamespace(has_test=False, splits={"dev": SimpleNamespace(questions=2000)})
    state.record = state.record.model_copy(update={"corpus": dev})
    (test,) = request(state, 4, [], "model.width").effects
    assert 0.7 < simulated(rng, 4, detectable(state, test, 1), 1, decide(state).standings.noise) < 0.9
    assert detectable(state, test, 3) > detectable(state, test, 1)

    state = ended(document | {"seeds": 1}, lambda trial, stop: scores(1, 70 + trial.id))
    state.record = state.record.model_copy(update={"corpus": dev})
    assert math.isinf(detectable(state, test, 1))
    assert "not yet known" in tested.announcement(state, [test])[1]

    state = ended(document, lambda trial, stop: scores(1, rng.normal(20, 1)))
    assert "No model is clearly above" in tested.announcement(state, [test])[1]
