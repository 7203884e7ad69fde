import numpy as np
import pytest

from qa.scoring import metrics
from qa.scoring.predictions import Predictions, cross_fit

PARAGRAPHS = np.arange(400) // 5
ANSWERABLE = np.arange(400) % 2 == 0


def predictions(margins):
    gold = [["x"] if answerable else [] for answerable in ANSWERABLE]
    return Predictions([*map(str, range(400))], gold, ["x"] * 400, margins, np.zeros(400), True)


def test_a_threshold_that_holds_on_other_paragraphs_counts():
    found = predictions(np.where(ANSWERABLE, -3.0, -5.0))
    assert found.scores(0.0)["f1"] == 50
    fitted = cross_fit(found, PARAGRAPHS, abstains=True)
    assert fitted.metrics == {metrics.FITTED_F1: 100, metrics.FITTED_EM: 100, metrics.FITTED_ABSTAIN_RATE: 50}
    assert np.mean(fitted.gains) == pytest.approx(50, abs=1e-3)
    assert np.array_equal(fitted.matches, found.matches(-4.0))


def test_a_threshold_fitted_to_noise_gains_nothing():
    noise = [predictions(np.random.default_rng(seed).normal(size=400)) for seed in range(30)]
    assert np.mean([each.scores(each.fit_threshold())["f1"] for each in noise]) > 51.5
    assert np.mean([cross_fit(each, PARAGRAPHS, True).metrics[metrics.FITTED_F1] for each in noise]) < 50.7


@pytest.mark.parametrize("paragraphs", [np.sqrt(np.arange(400)).astype(int) * 7, np.zeros(400, int)])
def test_the_gains_average_to_the_whole_gain_however_the_paragraphs_fall(paragraphs):
    fitted = cross_fit(predictions(ANSWERABLE + np.random.default_rng(0).normal(size=400)), paragraphs, True)
    assert np.mean(fitted.gains) == pytest.approx(fitted.metrics[metrics.FITTED_F1] - 50, abs=1e-3)


def test_a_model_that_never_abstains_has_no_threshold():
    assert cross_fit(predictions(np.full(400, -9.0)), PARAGRAPHS, False).metrics[metrics.FITTED_ABSTAIN_RATE] == 0
