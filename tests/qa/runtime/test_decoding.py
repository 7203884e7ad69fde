"""From logits to spans, against brute force."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from qa.data.vocabulary import Vocabulary
from qa.models.spans import SpanLogits, span_nll
from qa.runtime.decoding import Logits, best_span, evidence, ranked_spans, read
from qa.runtime.windows import cut
from qa.runtime.words import WordEncoding

ENCODING = WordEncoding("en", Vocabulary.build({}, np.empty((0, 0))))


def scored(text, logits, size=100, answerable=0.0):
    """`logits` are [2, 1 + tokens], for the whole text."""
    tokens = ENCODING.encode([text], ["?"], np.zeros(1, int))

    def run(part):
        places = np.array([[0, *range(1 + at, 1 + at + part.length.max())] for at in part.offset])
        return Logits(*logits[:, places], np.full(len(part), answerable))

    return tokens, read(cut(tokens, np.zeros(1, int), size), run)


def drawn(seed, count):
    return " ".join(f"w{n}" for n in range(count)), np.random.RandomState(seed).randn(2, 1 + count).astype(np.float32)


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(1, 15))
def test_the_best_span_equals_brute_force(seed, count, longest):
    text, (start, end) = drawn(seed, count)
    spans = [(i, j) for i in range(1, count + 1) for j in range(i, min(count + 1, i + longest))]
    i, j = max(spans, key=lambda span: start[span[0]] + end[span[1]])
    [window] = scored(text, np.stack([start, end]), answerable=-2)[1]
    margin = start[i] + end[j] - start[0] - end[0] - 2
    assert best_span(window, longest) == pytest.approx((margin, i - 1, j - 1), abs=1e-5)


@given(st.integers(0, 10**6), st.integers(1, 30), st.integers(1, 3))
def test_candidates_across_windows_are_the_greedy_choice_of_spans_that_do_not_overlap(seed, count, longest):
    text, logits = drawn(seed, count)
    spans = [(i, j) for i in range(count) for j in range(i, min(count, i + longest))]
    expected = []
    for i, j in sorted(spans, key=lambda span: -float(logits[0, 1 + span[0]]) - float(logits[1, 1 + span[1]])):
        if all(j < low or high < i for low, high in expected):
            expected.append((i, j))
    found = ranked_spans(*scored(text, logits, size=9), longest)
    assert [span.text for span in found] == [" ".join(text.split()[i : j + 1]) for i, j in expected]


def test_a_text_that_occurs_twice_is_one_candidate_at_its_likelier_place():
    logits = np.array([[0, 2, 0, 3], [0, 2, 0, 3]], np.float32)
    found = list(ranked_spans(*scored("Rope or rope", logits), 1))
    assert [(span.text, span.start, span.end) for span in found] == [("rope", 8, 12), ("or", 5, 7)]


def test_nll_is_that_of_training_and_evidence_is_the_odds_of_all_spans():
    text, logits = drawn(0, 5)
    [window], (start, end) = scored(text, logits)[1], torch.from_numpy(logits)[:, None]
    for labels in ((0, 0), (2, 4)):
        trained = span_nll(SpanLogits(start, end), torch.ones(1, 6, dtype=torch.bool), *torch.tensor(labels)[:, None])
        assert window.nll(*labels) == pytest.approx(trained.item(), abs=1e-5)
    pairs = np.exp(logits[0, 1:, None] + logits[1, None, 1:] - logits[:, 0].sum())
    assert evidence([window, window]) == pytest.approx(np.log(2 * pairs.sum()), abs=1e-5)
