"""A quick, seeded run of the simulation behind docs/measurements.md. The real plan chooses the trials."""

import json
import statistics
import subprocess
import sys

import pytest

from tests.support.data import ROOT

pytestmark = pytest.mark.slow


def simulate(*arguments):
    """Proposals are spread rather than Optuna's, which would take ten times as long."""
    command = [sys.executable, ROOT / "benchmarks/simulate.py", "--spread", *arguments]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


@pytest.fixture(scope="module")
def found(offline):
    return simulate("--searches", "30")


def test_intervals_hold_the_truth(found):
    for world in found.values():
        assert min(world["coverage"].values()) >= 0.9


def test_equal_models_are_seldom_called_clear(found):
    assert found["nothing matters"]["verdicts"]["clear"] <= 0.07
    assert found["nothing matters"]["front_and_effect"] < 0.1 < 0.7 < found["recorded"]["front_and_effect"]


@pytest.mark.parametrize("world", ["rate follows width", "rate follows batch size"])
def test_a_setting_that_only_moves_the_best_rate_is_seldom_said_to_have_an_effect(world):
    assert simulate("--searches", "200", "--world", world)[world]["no_effect_called_clear"] <= 0.07


def test_the_choice_loses_a_small_part_of_what_a_finisher_taken_blindly_would(found):
    def mean(figure):
        return statistics.fmean(world[figure] for world in found.values())

    assert mean("f1_lost") <= 0.06
    assert mean("f1_lost") < mean("f1_lost_by_any_finisher") / 5
