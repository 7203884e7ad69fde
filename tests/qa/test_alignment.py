"""Tokens, answers and windows."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from qa import SpanLogits, UserError
from qa.config.resolve import resolve
from qa.data.example import Example
from qa.data.order import for_training
from qa.data.partition import sample_of, without_held_out
from qa.data.readers import read_examples
from qa.data.split import NOT_FOUND
from qa.families import family_of
from qa.families.evaluation import NetworkReader, predict
from qa.runtime.windows import cut
from qa.scoring.metrics import match
from tests.support.data import SHARED, batch_of, encode, example, needs_shared


def gold_text(split, question=0):
    return split.span_text(question, split.answer_first[question], split.answer_last[question])


@pytest.mark.parametrize(
    ("context", "answer"),
    [
        ("  Old Town is small.", "Old Town"),
        ("An iron-clad ship.", "iron"),
        ("It stood 1921–1922 there.", "1921"),
        ("It stood 1921–1922 there.", "1922"),
        ("It was lost in the war.[3] Then", "war"),
        *((f"One{mark}two {mark}Old  Town{mark} ends", "Old  Town") for mark in ("\r\n", "\xa0", "\u200b", "\t")),
        ("Cafe\u0301 😀👍🏽 in Old Town.", "Old Town"),
    ],
)
def test_the_gold_span_decodes_to_the_answer(context, answer, tokenizer, corpus):
    assert gold_text(encode([example(context, answer=answer)], tokenizer, corpus.vocabulary)) == answer


@given(st.text(), st.text(min_size=1), st.text())
def test_any_answer_is_covered_by_the_fewest_tokens(tokenizer, corpus, before, answer, after):
    context = before + answer + after
    words, starts = tokenizer(context)
    assert [context[start : start + len(word)] for word, start in zip(words, starts, strict=True)] == words
    assert all(word.split() == [word] for word in words)
    inside = range(len(before), len(before + answer))
    touched = [at for at, start in enumerate(starts) if set(range(start, start + len(words[at]))) & set(inside)]
    split = encode([example(context, answer=answer, start=len(before))], tokenizer, corpus.vocabulary)
    assert (split.answer_first[0], split.answer_last[0]) == ((touched[0], touched[-1]) if touched else (NOT_FOUND,) * 2)


def test_first_token_last_token_and_no_answer_are_three_labels(tokenizer, corpus):
    examples = [example("salt and rope", answer=answer, id=str(answer)) for answer in ("salt", "rope", None)]
    _, start, end = batch_of(encode(examples, tokenizer, corpus.vocabulary), corpus.vocabulary, range(3))
    assert start.tolist() == end.tolist() == [1, 3, 0]


def test_an_answer_that_is_not_in_its_context_never_trains_as_no_answer(tokenizer, corpus):
    examples = [example("salt", answer="wool", start=0, id="lost"), example("salt", id="none")]
    assert for_training(encode(examples, tokenizer, corpus.vocabulary), 400, False).question.tolist() == [1]


def test_the_match_feature_marks_shared_words_in_any_case(tokenizer, corpus):
    examples = [example("Zyx sells qqq", "Does ZYX buy www"), example("Qqq", "sells qqq", id="2")]
    batch = batch_of(encode(examples, tokenizer, corpus.vocabulary), corpus.vocabulary, [0, 1])[0]
    assert batch.context.features["match"].tolist() == [[0, 1, 0, 0], [0, 1, 0, 0]]
    assert batch.question.features["match"].tolist() == [[0, 0, 1, 0, 0], [0, 0, 1, 0, 0]]


@given(st.lists(st.text("aé中😀", min_size=1), min_size=1, max_size=80), st.integers(8, 30), st.data())
def test_windows_cover_the_passage_and_hold_any_short_answer(tokenizer, corpus, words, size, data):
    context = " ".join(words)
    tokens, starts = tokenizer(context)
    first = data.draw(st.integers(0, len(tokens) - 1))
    last = min(len(tokens) - 1, first + data.draw(st.integers(0, size // 3)))
    answer = context[starts[first] : starts[last] + len(tokens[last])]
    split = encode([example(context, answer=answer, start=starts[first])], tokenizer, corpus.vocabulary)
    windows = cut(split, np.array([0]), size)
    covered = {
        at
        for offset, length in zip(windows.offset, windows.length, strict=True)
        for at in range(offset, offset + length)
    }
    assert covered == set(range(len(tokens)))
    assert windows.length.max() <= size
    holding = windows[windows.start > 0]
    assert set(zip(holding.offset + holding.start - 1, holding.offset + holding.end - 1, strict=True)) == {
        (first, last)
    }


def test_long_contexts_train_only_with_windows(tokenizer, corpus):
    split = encode([example("a b " * 20 + "rope", answer="rope")], tokenizer, corpus.vocabulary)
    assert for_training(split, 30, True).start.tolist() == [0, 30]
    with pytest.raises(UserError, match="windows=true"):
        for_training(split, 30, False)


class Matcher(torch.nn.Linear):
    """Answers with the token that is also in the question."""

    def forward(self, batch):
        logits = 10 * batch.context.features["match"]
        logits[:, 0] = 5
        return SpanLogits(logits, logits)


def test_every_question_gets_an_answer_however_long_or_empty(tokenizer, corpus):
    examples = [
        example("filler " * 5000 + "Needle " + "filler " * 300, "needle", "Needle", id="far"),
        example("filler " * 900, "needle", id="absent"),
        example("Needle", "needle " * 3000, id="long question"),
        Example("blank", " ", "", ()),
    ]
    split, family = encode(examples, tokenizer, corpus.vocabulary), family_of(resolve({}), corpus.vocabulary)
    found = predict(NetworkReader(Matcher(1, 1), family), split, split, None)
    assert found.answers(0.0) == {"far": "Needle", "absent": "", "long question": "Needle", "blank": ""}
    assert found.finite
    assert found.losses[0] < 0.1


def test_whole_articles_are_held_out_and_the_sample_avoids_them(corpus):
    dev = corpus.dev
    selection = without_held_out(dev, 1 / 3)
    titles = np.array(dev.passages["title"].to_pylist())[dev.passage_of]
    assert 60 <= len(selection) < 90
    assert not set(titles[selection]) & set(np.delete(titles, selection))
    assert set(sample_of(dev, selection, 10)) < set(sample_of(dev, selection, 20)) < set(selection)
    assert len(without_held_out(dev, 0)) == 90


@needs_shared
def test_squad_dev_gold_spans_score_at_least_99_5(tokenizer, corpus):
    split = encode(read_examples(SHARED / "squad/dev.json.gz"), tokenizer, corpus.vocabulary)
    scores = [match(gold_text(split, at), gold)[1] for at, gold in enumerate(split.answers) if gold]
    assert len(scores) == 2910
    assert np.mean(scores) >= 0.995


@given(st.from_regex(r"[A-Za-z]{1,5}[.,?]?", fullmatch=True))
def test_the_short_cut_for_plain_words_gives_spacys_tokens(tokenizer, text):
    assert tokenizer(text).words == [token.text for token in tokenizer._spacy(text)]


def test_the_short_cut_leaves_spacys_exceptions_alone(tokenizer):
    for text in (rule.rstrip(".") + mark for rule in tokenizer._spacy.rules for mark in ("", ".", ",", "?")):
        if text.rstrip(".,?").isalpha():
            assert tokenizer(text).words == [token.text for token in tokenizer._spacy(text)]
