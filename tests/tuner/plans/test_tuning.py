"""Tuning, on made-up scores whose best rate is known."""

import math
import random
import statistics

import pytest

from qa import UserError
from qa.scoring.metrics import FITTED_ABSTAIN_RATE, NLL
from tests.support.searches import play, scores, spec_of
from tuner.evidence.best_values import best_values
from tuner.evidence.decision import decide
from tuner.evidence.readings import readings
from tuner.history.events import Ended
from tuner.plans import cover
from tuner.spec.scale import MAX_WIDENINGS, RATE

GRID = {"plan": "grid", "preset": "bidaf_fast", "budget": 900, "seeds": 3, "tune": None}
OPTIMIZERS = GRID | {"references": {"adam": {"optimizer.name": "adam"}, "adadelta": {"optimizer.name": "adadelta"}}}
PEAKS = {"adam": 0.007, "adadelta": 2.0}


def peaked(peak, noise=0.1, diverges=math.inf, gain=lambda trial: 0):
    """A rate that is three times off loses 2 F1, and far off it scores the floor."""

    def score(trial, stop):
        off = math.log(trial.config.optimizer.lr / peak(trial), 3)
        if off > diverges:
            return None
        luck = random.Random(f"{trial.config.seed} {trial.point} {trial.tuned}").gauss(0, noise)
        f1 = 70 - 2 * off**2 + gain(trial) + math.log2(stop / 900) + luck
        return scores((100 - f1) / 10, max(50, f1), flops=trial.config.model.width)

    return score


def by_optimizer(trial):
    return PEAKS[trial.config.optimizer.name]


def best_rates(state):
    return {each.trial.name: best_values(state, each.trial)[RATE] for each in decide(state).standings.ranked}


def test_each_optimiser_finds_its_own_rate_and_the_shared_rate_shows_a_gap_that_tuning_closes():
    state = play(OPTIMIZERS, peaked(by_optimizer))
    for name, (rate, at_edge) in best_rates(state).items():
        assert (rate, at_edge) == (pytest.approx(PEAKS[name], rel=0.25), False)
    found = {each.name: each.change(state) for each in readings(state)}
    assert found["shared"].high < -15
    assert abs(found["tuned"].mean) < 0.5
    assert (
        found["equal_cost"]
        == found["tuned"]
        == decide(state).standings.lead(*(readings(state)[1].other.candidate, readings(state)[1].first.candidate))
    )


def test_the_runs_that_chose_a_value_count_in_no_score_and_the_far_ones_are_stopped_early():
    state = play(OPTIMIZERS, peaked(by_optimizer))
    assert (len(state.trials), {run.config.seed for run in state.tuning} & {0, 1, 2}) == (6, set())
    assert all(len({str(run.tuned) for run in each.runs}) == 1 for each in decide(state).standings.ranked)
    for name, stopped in (("adam", 0), ("adadelta", 5)):
        outcomes = [state.outcome(run, False) for run in state.tuning if run.reference == name]
        assert (outcomes.count("completed"), outcomes.count("stopped")) == (3, stopped)


def test_a_short_run_that_misleads_decides_nothing():
    def score(trial, stop):
        return peaked(lambda trial: 0.1 if stop < 900 else 0.003)(trial, stop)

    state = play(GRID | {"references": {"only": {}}}, score)
    assert best_rates(state)["only"] == (pytest.approx(0.003, rel=0.2), False)


@pytest.mark.parametrize(("epochs", "rate"), [(0.1, 0.01), (10, 0.09)])
def test_a_short_search_is_tuned_by_its_loss_and_one_that_may_overfit_by_f1(epochs, rate, monkeypatch):
    def score(trial, stop):
        return peaked(lambda trial: 0.09, 0)(trial, stop) | {NLL: peaked(lambda trial: 0.01, 0)(trial, stop)[NLL]}

    monkeypatch.setattr("tuner.evidence.ranking.epochs", lambda state, examples: epochs)
    assert best_rates(play(GRID | {"references": {"only": {}}}, score))["only"] == (rate, False)


@pytest.mark.parametrize("slots", [2, 5])
def test_the_order_in_which_runs_end_changes_no_result(slots):
    def outcome(state):
        return sorted((run.name, run.phase, run.config.seed, run.tuned[RATE], run.target) for run in state.all_trials)

    score = peaked(by_optimizer, noise=1.5)
    assert outcome(play(OPTIMIZERS, score, slots)) == outcome(play(OPTIMIZERS, score))


def test_widening_is_bounded_and_a_best_value_on_the_edge_is_marked():
    state = play(GRID | {"references": {"only": {}}}, peaked(lambda trial: 1e5))
    assert len(state.tuning) == 3 + MAX_WIDENINGS
    assert best_rates(state)["only"] == (max(run.tuned[RATE] for run in state.tuning), True)


def test_a_run_that_diverges_is_a_bad_value():
    state = play(GRID | {"references": {"only": {}}}, peaked(lambda trial: 3e-4, diverges=0.5))
    assert [run.failure for run in state.tuning[:3]] == ["diverged"] * 3
    assert best_rates(state)["only"] == (pytest.approx(3e-4, rel=0.3), False)
    assert not any(trial.failure for trial in state.trials)


def test_at_equal_cost_the_cheaper_side_trains_on_more_examples():
    document = GRID | {"space": {"model.width": [8, 32]}}
    state = play(document, peaked(lambda trial: 0.01, gain=lambda trial: trial.config.model.width == 32))
    found = {each.name: each for each in readings(state)}
    assert (found["equal_cost"].first.examples, found["equal_cost"].other.examples) == (3600, 900)
    assert [run.config.budget for run in found["equal_cost"].first.runs(state)] == [3600] * 3
    assert [found[name].change(state).mean for name in ("tuned", "equal_cost")] == pytest.approx([1, -1], abs=0.3)


def test_several_settings_are_tuned_one_after_another():
    tune = {"model.dropout": {"float": [0.0, 0.2]}, "batch_size": [8, 16]}

    def gain(trial):
        return -20 * trial.config.model.dropout - abs(math.log2(trial.config.batch_size / 32))

    state = play(GRID | {"references": {"only": {}}, "tune": tune}, peaked(lambda trial: 0.01, 0, gain=gain))
    assert best_values(state, state.trials[0]) == {
        RATE: (0.01, False),
        "model.dropout": (0, False),
        "batch_size": (32, False),
    }


SIZES = {"preset": "qanet_fast", "budget": 900, "rungs": 1, "trials": 30, "random_trials": 100, "race": 4, "tune": None}
SIZES |= {"references": {"bidaf": "bidaf"}, "space": {"model.width": [8, 16, 32, 64], "model.blocks": [1, 2, 3]}}


def by_width(trial):
    return 0.2 if trial.reference else 0.02 * 8 / trial.config.model.width


def test_under_asha_the_best_rate_moves_with_the_setting_and_is_not_taken_for_its_effect():
    state = play(SIZES, peaked(by_width, 0.2))
    for each in decide(state).standings.ranked:
        assert 0.6 < best_values(state, each.trial)[RATE].value / by_width(each.trial) < 1.6
    assert all(0.5 < run.tuned[RATE] / by_width(run) < 2 for run in state.race)
    assert {run.reference for run in state.tuning} == {"bidaf"}
    assert abs(decide(state).effects[0].change.mean) < 0.7

    untuned = decide(play(SIZES | {"tune": "none"}, peaked(by_width, 0.2))).effects[0]
    assert (untuned.setting, untuned.change.high < -1) == ("model.width", True)


def test_under_asha_the_range_follows_a_best_rate_that_lies_outside_it():
    state = play(SIZES | {"references": None}, peaked(lambda trial: 3e-4, 0.2, diverges=2.5))
    state.apply(Ended(state="finished"))
    assert best_values(state, decide(state).trial)[RATE] == (pytest.approx(3e-4, rel=0.4), False)
    assert decide(state).run.phase == "race"


def eager(peak, factor):
    """Short runs like a rate that is so many times higher."""
    whole, short = peaked(lambda trial: peak, 0.2), peaked(lambda trial: factor * peak, 0.2)
    return lambda trial, stop: (whole if stop == trial.config.budget else short)(trial, stop)


def test_under_asha_whole_runs_place_the_later_rates_though_short_runs_like_higher_ones():
    state = play(SIZES | {"references": None, "rungs": 2, "trials": 20, "finishers": 17}, eager(0.003, 4))
    assert best_values(state, decide(state).trial)[RATE] == (pytest.approx(0.003, rel=0.3), False)
    assert statistics.geometric_mean(trial.tuned[RATE] for trial in state.trials[-6:]) < 0.005
    assert len(state.reached[state.spec.budget]) == 17


def test_a_stopped_trial_beyond_the_edge_is_finished_within_a_bound(monkeypatch):
    def finished():
        state = play(SIZES | {"references": None, "rungs": 2, "trials": 36, "eta": 3}, eager(0.006, 3))
        return len(state.reached[state.spec.budget]), best_values(state, decide(state).trial)[RATE]

    count, best = finished()
    monkeypatch.setattr(cover, "FOR_EDGES", 0)
    fewer, unwidened = finished()
    assert (best.at_edge, unwidened.at_edge) == (False, True)
    assert fewer < count <= fewer + 3


def test_a_scattered_trial_abstains_as_often_as_its_runs_at_the_best_values_do():
    def score(trial, stop):
        return peaked(by_width)(trial, stop) | {FITTED_ABSTAIN_RATE: 60 if trial.phase == "race" else 90}

    ranked = decide(play(SIZES | {"references": None, "trials": 12}, score)).standings.ranked
    assert {(bool(each.fresh), each.abstain_rate) for each in ranked} == {(True, 60), (False, 90)}


@pytest.mark.parametrize(
    ("changes", "overrides", "tuned"),
    [
        ({}, {}, [RATE]),
        ({"optimizer.lr": 0.1}, {}, []),
        ({}, {"optimizer.lr": 0.1}, []),
        ({"optimizer.lr": 0.1}, {"optimizer.lr": None}, [RATE]),
        ({"space": {RATE: [0.1, 0.2]}}, {}, []),
        ({"tune": "none"}, {}, []),
        ({"tune": "none"}, {"tune": "auto"}, [RATE]),
        ({"tune": {"model": {"dropout": [0.0, 0.1]}}}, {}, [RATE, "model.dropout"]),
        ({"optimizer.lr": 0.1}, {"tune.optimizer.lr": [0.1, 0.2]}, [RATE]),
        ({"tune": {RATE: [0.1, 0.2]}}, {"optimizer.lr": 0.1}, []),
    ],
)
def test_the_rate_is_tuned_unless_the_user_says_otherwise(changes, overrides, tuned):
    spec = spec_of(OPTIMIZERS | changes, overrides=overrides)
    assert list(spec.tune) == tuned
    assert spec_of({"tune": None} | spec.document()).tune == spec.tune


def test_a_reference_keeps_a_rate_that_it_fixes_and_is_tuned_around_its_own_presets():
    references = {"plain": {}, "fixed": {RATE: 0.3}, "paper": "bidaf"}
    spec = spec_of(GRID | {"references": references, "tune": {RATE: {"float": [1e-3, 1e-2], "log": True}}})
    assert [spec.tuned_for(own) for own in spec.references.values()] == [[RATE], [], [RATE]]
    assert [spec.scale(RATE, spec.references[name]).value(0) for name in ("plain", "paper")] == [0.00316, 0.5]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tune": {RATE: [0.1, 0.2]}, RATE: 0.1}, "tuned, and also fixed"),
        ({"tune": {"optimizer.schedule": ["linear", "cosine"]}}, "must be a range"),
        ({"tune": {RATE: [0.1]}}, "two numbers or more"),
        ({"tune": {"optimizer.rl": [0.1, 0.2]}}, "optimizer.lr"),
        ({"tune": {"seed": [100, 200]}}, "the same for all trials"),
        ({"tune": {RATE: 0.1}}, "tune.optimizer.lr is 0.1"),
        ({"tune": [RATE]}, "tune must map"),
    ],
)
def test_mistakes_are_refused(changes, message):
    with pytest.raises(UserError, match=message):
        spec_of(OPTIMIZERS | changes)
