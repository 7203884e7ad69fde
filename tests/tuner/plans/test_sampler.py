"""Where proposals go under today's rule, on scores whose best is known."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.searches import BASE, play, scores, spec_of
from tuner.plans import sampler
from tuner.plans.gaussian_process import GaussianProcess
from tuner.plans.neighbours import preset_point
from tuner.spec.space import Parameter

RATE = {"optimizer.lr": {"float": [1e-5, 1.0], "log": True}}
WIDE = RATE | {"model.dropout": {"float": [0.0, 0.5]}, "model.word_dropout": {"float": [0.0, 0.5]}}


def off(trial, best):
    return abs(math.log10(trial.point["optimizer.lr"] / best))


def test_the_process_finds_out_which_coordinate_matters():
    rng = np.random.default_rng(0)
    points, asked = rng.random((30, 5)), rng.random((200, 5))
    mean, deviation = GaussianProcess(points, np.sin(6 * points[:, 0]), points[:0]).predict(asked)
    errors = np.abs(mean - np.sin(6 * asked[:, 0]))
    assert errors.mean() < 0.1
    assert (errors < 2 * deviation).mean() > 0.9


def test_a_pending_point_narrows_the_doubt_and_leaves_the_mean():
    points, values, far = np.array([[0.0], [0.1], [0.2]]), np.array([0.0, -1.0, 0.5]), np.array([[0.9]])
    without, pending = (GaussianProcess(points, values, each).predict(far) for each in (far[:0], far))
    assert pending[0] == pytest.approx(without[0])
    assert pending[1] < 0.7 * without[1]


def test_the_expected_gain_of_a_front_is_the_mean_of_the_area_added():
    known, worst, rng = np.array([[0, 2.0], [1, 1], [2, 0], [2, 2]]), np.array([3.0, 3.0]), np.random.default_rng(0)
    cells = rng.uniform(-3, 3, (400_000, 2))
    free = ~(cells[:, None] >= known).all(2).any(1)
    beaten = (cells >= rng.normal([0.5, 1.2], [0.6, 0.4], cells.shape)).all(1)
    normal = [(np.array([mean]), np.array([deviation])) for mean, deviation in ((0.5, 0.6), (1.2, 0.4))]
    assert sampler._front_improvement(known, worst, *normal) == pytest.approx(36 * (free & beaten).mean(), rel=0.05)


@settings(max_examples=100)
@given(
    st.sampled_from(
        [
            Parameter(choice=[64, 8, 16]),
            Parameter(choice=[3]),
            Parameter(int=(1, 7)),
            Parameter(int=(3, 1000), log=True),
            Parameter(float=(0.1, 0.3)),
            Parameter(float=(0.3, 0.3)),
            Parameter(float=(3e-5, 0.7), log=True),
        ]
    ),
    st.floats(-2, 3, allow_subnormal=False),
)
def test_any_position_and_any_preset_give_a_value_of_the_space(parameter, number):
    value = parameter.at(number)
    assert parameter.holds(value)
    assert parameter.at(parameter.position(value)) == pytest.approx(value)
    assert parameter.holds(parameter.nearest(number))


def test_the_preset_is_brought_into_the_space():
    space = {"model.width": [16, 48], "model.blocks": {"int": [2, 5]}, "optimizer.name": ["adam", "adamw"]} | RATE
    found = preset_point(spec_of(BASE | {"preset": "qanet_fast", "space": space}))
    assert found == {"model.width": 48, "model.blocks": 2, "optimizer.lr": 0.01}
    assert preset_point(spec_of(BASE | {"space": RATE | {"preset": ["bidaf_fast", "qanet_fast"]}})) == {}


@pytest.mark.parametrize(("references", "first"), [([], True), (["bidaf"], True), (["qanet_fast"], False)])
def test_the_first_trial_is_the_preset_unless_a_reference_is(references, first):
    document = BASE | {"preset": "qanet_fast", "space": RATE, "references": references, "trials": 3}
    trial = play(document, lambda trial, stop: scores(1)).trials[len(references)]
    assert (off(trial, 0.01) < 1e-9) == first


def test_a_poor_preset_is_left_behind():
    state = play(BASE | {"space": WIDE, "trials": 30}, lambda trial, stop: scores(off(trial, 0.3)))
    assert off(state.trials[0], 0.3) > 2
    assert np.median([off(trial, 0.3) for trial in state.trials[-10:]]) < 0.3


def test_proposals_keep_away_from_what_diverged():
    """The higher the rate the better, until it diverges. Only the failures can show where that is."""
    document = BASE | {"space": RATE, "trials": 30}
    state = play(document, lambda trial, stop: scores(off(trial, 1)) if trial.point["optimizer.lr"] < 0.01 else None)
    assert sum(trial.point["optimizer.lr"] > 0.03 for trial in state.trials[10:]) <= 2


def test_later_rungs_correct_the_first():
    """The first rung tells only the rate apart, and has dropout backwards."""

    def score(trial, stop):
        dropout = trial.point["model.dropout"]
        return scores(off(trial, 1e-3) - 0.01 * dropout if stop == 100 else 10 * dropout)

    space = {"optimizer.lr": [1e-5, 1e-3], "model.dropout": {"float": [0.0, 0.5]}}
    state = play(BASE | {"space": space, "trials": 40, "eta": 2, "budget": 200, "rungs": 2}, score)
    ranked = sampler._best_first(state)
    finished = [trial.point["model.dropout"] for trial in ranked if 200 in trial.results]
    assert len(finished) >= 20
    assert finished == sorted(finished)
    assert ranked[-1].point["optimizer.lr"] == 1e-5


def test_a_setting_is_proposed_only_where_it_applies():
    space = RATE | {
        "model.name": ["bidaf", "qanet"],
        "model.blocks": {"int": [1, 4]},
        "optimizer.name": ["adam", "adamw"],
        "optimizer.weight_decay": {"float": [0.0, 0.1], "when": {"optimizer.name": "adamw"}},
    }
    state = play(
        BASE | {"space": space, "trials": 24}, lambda trial, stop: scores(trial.point["model.name"] == "qanet"), slots=3
    )
    for point in (trial.point for trial in state.trials):
        assert ("model.blocks" in point) == (point["model.name"] == "qanet")
        assert ("optimizer.weight_decay" in point) == (point["optimizer.name"] == "adamw")
    assert [trial.proposed_by for trial in state.trials[8:]] == ["optuna"] * 16
    assert sum(trial.point["model.name"] == "bidaf" for trial in state.trials[8:]) >= 12
