"""How much seeds are taken to differ, when the fit's residuals happen to be small."""

import math

import numpy as np
import pytest

from tests.support.searches import play, scores
from tuner.evidence.standings import Standings

SEARCH = {
    "budget": 900,
    "trials": 12,
    "rungs": 1,
    "tune": "none",
    "space": {"model.width": {"int": [8, 256], "step": 8}},
}


def noise_of(luck, document=SEARCH):
    """The runs' F1 lies on a line. Their 20 groups of questions differ much for all runs, and by `luck` for each."""
    state = play(document, lambda trial, stop: scores(3, 60 + trial.point["model.width"] / 256))
    rng = np.random.default_rng(0)
    for trial in state.trials:
        result, own = trial.results[900], luck * rng.standard_normal(20)
        trial.results[900] = result.model_copy(update={"gains": (result.gains + own - own.mean()).tolist()})
    return Standings(state, 900).noise


def test_seeds_differ_at_least_by_what_luck_on_single_questions_adds():
    assert noise_of(luck=2) == pytest.approx(2 / math.sqrt(20), rel=0.1)


def test_questions_that_are_hard_for_every_run_are_no_luck():
    assert noise_of(luck=0) < 0.05


def test_a_grid_goes_by_its_repeated_seeds_alone():
    grid = {"plan": "grid", "budget": 900, "seeds": 3, "tune": "none", "space": {"model.width": [8, 16]}}
    assert noise_of(2, grid) == pytest.approx(0, abs=1e-6)
