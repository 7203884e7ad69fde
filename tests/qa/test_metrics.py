import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa import UserError
from qa.data.readers import read_examples, read_predictions
from qa.scoring.metrics import abstain_floor, match, official_scores
from qa.scoring.predictions import Predictions
from tests.support.data import SHARED, needs_shared


@pytest.mark.parametrize(
    ("prediction", "answers", "expected"),
    [
        ("The Old Town.", ["old town"], (1, 1)),
        ("old town hall", ["new town", "the old town"], (0, 0.8)),
        ("town town", ["town"], (0, 2 / 3)),
        ("town old", ["old town"], (0, 1)),
        ("", [], (1, 1)),
        ("town", [], (0, 0)),
        ("", ["town"], (0, 0)),
        ("", ["the", "town"], (0, 0)),
        ("a", ["."], (1, 1)),
    ],
)
def test_match(prediction, answers, expected):
    assert match(prediction, answers) == pytest.approx(expected)


@needs_shared
@pytest.mark.parametrize("system", ["bert.json", "docqa_elmo.json"])
def test_scores_equal_the_official_script(system):
    gold = {each.id: [answer.text for answer in each.answers] for each in read_examples(SHARED / "squad/dev.json.gz")}
    expected = json.loads((SHARED / "scoring/expected.json").read_text())[system]
    assert official_scores(gold, read_predictions(SHARED / "scoring" / system)) == pytest.approx(expected, abs=1e-9)
    assert abstain_floor(list(gold.values())) == pytest.approx(52.12, abs=0.005)


def test_a_missing_prediction_is_not_scored_in_silence():
    with pytest.raises(UserError, match="1 of 2 questions have no prediction, such as 'b'"):
        official_scores({"a": ["x"], "b": []}, {"a": "x"})


def predictions(rows):
    gold, spans, margins = zip(*rows, strict=True)
    ids = [str(number) for number in range(len(rows))]
    return Predictions(ids, list(gold), list(spans), np.array(margins, float), np.arange(len(rows), dtype=float), True)


def test_dev_metrics():
    found = predictions([(["a b"], "b", 1), (["x"], "x", -1), ([], "y", -1), ([], "y", 2), (["p q"], "q", 3)])
    assert found.dev_metrics(abstains=True) == pytest.approx(
        {
            "dev/f1": 100 * (1 + 1 + 2 / 3) / 5,
            "dev/em": 40,
            "dev/avna": 60,
            "dev/nll": 2,
            "dev/has_answer_f1": 100 * (1 + 2 / 3) / 3,
            "dev/no_answer_f1": 50,
            "dev/abstain_rate": 40,
            "dev/span_f1": 100 * (2 + 2 / 3) / 3,
        }
    )
    assert found.dev_metrics(abstains=False)["dev/abstain_rate"] == 0


@given(st.lists(st.tuples(st.sampled_from([[], ["x"], ["x y"]]), st.just("x"), st.integers(-3, 3)), min_size=1))
def test_no_threshold_beats_the_fitted_one(rows):
    found = predictions(rows)
    best = max(found.scores(threshold)["f1"] for threshold in np.arange(-3.5, 4))
    assert found.scores(found.fit_threshold())["f1"] == pytest.approx(best)
