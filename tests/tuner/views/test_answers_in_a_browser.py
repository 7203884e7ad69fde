"""Browsing answers, of a search and of `qa evaluate --listing`, with markup in the users' text."""

import json
from dataclasses import replace

import numpy as np
import pytest

import qa.cli
import tuner.cli
from qa.config.schema import CorpusConfig
from qa.data import practice
from qa.data.example import Answer
from qa.data.prepare import prepare
from qa.scoring.predictions import Predictions
from qa.stored import listing
from tests.support import inline
from tests.support.browser import page_of
from tests.support.commands import assert_refused, call
from tests.support.data import ROOT, write_dataset
from tests.tuner.views.test_report_in_a_browser import assert_readable
from tuner.evidence.findings import Findings
from tuner.history.predictions import load_predictions
from tuner.views.report.page import write_report

MARKUP = "😀 </script><img src=x onerror=alert(1)> <b>&amp; <!--"

MARKED = "(cards, tag) => cards.map(card => [...card.querySelectorAll(tag)].map(each => each.textContent).join(''))"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    examples = [
        replace(
            each,
            question=f"{each.question} {MARKUP}",
            context=f"{MARKUP} {each.context}",
            answers=tuple(Answer(answer.text, answer.start + len(MARKUP) + 1) for answer in each.answers),
        )
        for each in practice.generate("dev")[:210]
    ]
    return write_dataset(tmp_path_factory.mktemp("data"), examples[:150], examples[150:])


def listed(page):
    """The id of every question that the filters let through."""
    while (more := page.locator("#answers > button")).is_visible():
        more.click()
    return {text.strip() for text in page.locator("#answers .example p:first-child span").all_inner_texts()}


def assert_text_stays_text(page):
    assert all(MARKUP in text for text in page.locator("#answers .example b").all_inner_texts())
    assert page.locator("#answers img, #answers b b").count() == 0
    assert page.requested == [page.url]
    assert_readable(page)


def test_a_search_lists_its_contenders_answers_on_a_page_of_their_own(browser, data, tmp_path):
    corpus = prepare(data, "none", CorpusConfig())[0]
    grid = {"model": inline.TRIVIAL, "plan": "grid", "budget": 64, "held_out": 0}
    folder = inline.create(tmp_path, corpus, grid | {"references": {"<i>a": {}, "b": {"model.size": 3}}})
    state = inline.finish(folder)
    for trial, threshold in zip(state.trials, (99.0, -99.0), strict=True):  # fitted, both might always abstain
        trial.results[64] = trial.results[64].model_copy(update={"threshold": threshold})
    write_report(Findings(folder, state))
    found = [load_predictions(folder, trial.id, "dev", corpus.dev) for trial in state.trials]
    a, b = (each.answers(trial.latest.threshold) for each, trial in zip(found, state.trials, strict=True))
    gold = dict(zip(corpus.dev.ids, corpus.dev.answers, strict=True))
    with page_of(browser) as page:
        page.goto((tmp_path / "answers.html").as_uri())
        assert page.locator("#answers .example").count() == 10
        assert listed(page) == gold.keys()
        marked = page.eval_on_selector_all(".example", MARKED, "mark")
        assert sorted(filter(None, marked)) == sorted(each[0] for each in gold.values() if each)
        assert_text_stays_text(page)
        page.select_option("[name=model]", label="<i>a")
        page.select_option("[name=rival]", label="b")
        assert listed(page) == {key for key in gold if a[key] != b[key]} != set()
        page.select_option("[name=rival]", "")
        page.select_option("[name=outcome]", "wrong to abstain")
        assert listed(page) == {key for key in gold if gold[key] and not a[key]} != set()
        page.select_option("[name=outcome]", "")
        page.fill("[name=words]", f"<IMG {corpus.dev.ids[-1]}")
        assert listed(page) == {corpus.dev.ids[-1]}
        page.goto("about:blank")
        page.go_back()
        assert (page.input_value("[name=words]"), page.locator(".example").count()) == ("", 10)


def test_evaluate_gives_intervals_and_the_same_listing(browser, data, tmp_path, capsys):
    command = ["evaluate", ROOT / "tests/fixtures/v1/model", data / "dev.json", "--json", "--listing"]
    assert_refused(call(qa.cli.main, [*command, data / "dev.json"], capsys), "ends in .html")
    scores = json.loads(call(qa.cli.main, [*command, tmp_path / "answers.html"], capsys).out)
    assert all(0 < scores[f"{name}_low"] < scores[name] < scores[f"{name}_high"] < 100 for name in ("f1", "exact"))
    with page_of(browser) as page:
        page.goto((tmp_path / "answers.html").as_uri())
        assert not page.is_visible("[name=rival]")
        page.select_option("[name=outcome]", "wrong")
        assert len(listed(page)) == round(60 * (1 - scores["exact"] / 100))
        assert_text_stays_text(page)


def test_a_wrong_answer_is_marked_inside_the_excerpt_and_right_ones_are_alternatives(browser, tmp_path):
    context = f"😀 Old Town is small. {'It has many streets. ' * 40}A cart (red) left. {'Then it rained. ' * 40}"
    golds = (Answer("Old Town", 2), Answer("Town", 6))
    examples = [replace(practice.generate("dev")[0], id=key, context=context, answers=golds) for key in "abc"]
    dev = prepare(write_dataset(tmp_path / "data", examples, examples), "none", CorpusConfig())[0].dev
    spans = dict(zip(dev.ids, ["cart (red)", "Town is", "Old Town"], strict=True))
    model = listing.Answered("m", Predictions(dev.ids, dev.answers, [*spans.values()], *np.ones((2, 3)), True), None)
    assert model.outcomes() == ["wrong span", "partly right", "right"]
    (tmp_path / "answers.html").write_bytes(listing.page([model], dev, ""))
    with page_of(browser) as page:
        page.goto((tmp_path / "answers.html").as_uri())
        assert sorted(page.eval_on_selector_all(".example", MARKED, "u")) == ["", "Town is", "cart (red)"]
        assert page.eval_on_selector_all(".example", MARKED, "mark") == ["Old Town"] * 3
        assert page.locator(".example button").count() == 3  # none shows its whole passage
        assert set(page.locator(".gold").all_inner_texts()) == {"Any one of these is right: Old Town or Town"}


def test_compared_searches_share_one_chart(browser, searches, tmp_path, capsys):
    folders = [searches[kind].folder for kind in ("finished", "grid")]
    assert call(tuner.cli.main, ["compare", *folders, "--output", tmp_path / "both.html"], capsys).code == 0
    with page_of(browser) as page:
        page.goto((tmp_path / "both.html").as_uri())
        assert page.locator("#front .legendtext").count() == 2
        assert page.locator("#front .point").count() == page.locator("tbody tr").count() > 4
        assert "95% interval" in page.inner_text("header")
        assert_readable(page)
