"""Intervals on simulated scores, whose true difference is known."""

import math

import numpy as np
import pytest

from tuner.evidence.intervals import difference

TRIES = 400
# Seeds a model; paragraphs; and the spread of: each model's seeds, a paragraph's liking for one model, a run's answers.
WORLDS = {
    "like SQuAD": (3, 120, (0.7, 0.7), 8, 25),
    "seeds matter most": (3, 60, (5, 5), 1, 2),
    "one unsteady model": (3, 60, (6, 1.5), 1, 2),
    "two seeds": (2, 60, (3, 3), 3, 10),
    "paragraphs matter most": (5, 60, (0.1, 0.1), 20, 2),
    "few paragraphs": (3, 8, (0.1, 0.1), 20, 2),
}


def tries(world, gap):
    seeds, count, of_seeds, of_paragraphs, of_answers = WORLDS[world]
    rng = np.random.default_rng(1)
    for _ in range(TRIES):
        paragraphs = np.arange(count).repeat(rng.integers(3, 10, count))
        difficulty = rng.normal(60, 30, len(paragraphs))
        a, b = (
            difficulty
            + rng.normal(0, spread, (seeds, 1))
            + rng.normal(0, of_paragraphs, count)[paragraphs]
            + rng.normal(0, of_answers, (seeds, len(paragraphs)))
            for spread in of_seeds
        )
        yield difference(a + gap, b, paragraphs)


@pytest.mark.parametrize("world", WORLDS)
def test_intervals_cover_the_truth_and_equal_models_are_seldom_called_different(world):
    found = list(tries(world, 0))
    assert sum(each.low <= 0 <= each.high for each in found) / TRIES >= 0.92
    assert sum(each.clear for each in found) / TRIES <= 0.08


def test_a_real_difference_is_found():
    found = list(tries("like SQuAD", 7))
    assert sum(each.low > 0 for each in found) / TRIES > 0.8
    assert sum(each.low <= 7 <= each.high for each in found) / TRIES >= 0.92


def test_what_cannot_be_estimated_is_never_clear():
    better, worse = np.array([[9.0, math.nan, 9]] * 2), np.zeros((2, 3))
    assert difference(better, worse, np.array([0, 1, 2])) == (9, 9, 9)
    assert not difference(better, worse, np.array([0, 1, 0])).clear
    assert not difference(better * math.nan, worse, np.array([0, 1, 2])).clear
