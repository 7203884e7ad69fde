"""The report as its reader meets it: on a phone and on a laptop, light and dark."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from qa.scoring import names
from tests.support import made_up
from tests.support.browser import LAPTOP, PHONE, page_of, resize
from tests.support.data import ROOT
from tuner.evidence.decision import decide
from tuner.evidence.findings import Findings
from tuner.history.journal import Journal
from tuner.history.predictions import load_predictions
from tuner.storage.folder import open_folder
from tuner.views import answer, reasons, reproduce
from tuner.views.report.page import write_report

CHARTS = {
    "running": {"front", "curves", "timeline"},
    "finished": {"front", "effects", "curves", "timeline"},
    "confirmed": {"front", "intervals", "curves", "timeline"},
    "failed": {"timeline"},
    "grid": {"front", "effects", "heat_map", "curves", "timeline"},
}
FAULTS = """() => {
  const visible = (selector) => [...document.querySelectorAll(selector)].filter((each) => each.checkVisibility());
  const box = (each) => each.getBoundingClientRect();
  return {
    wide: document.documentElement.scrollWidth > innerWidth,
    cut: visible("td, pre, .plot").filter((each) => box(each).right > innerWidth).map((each) => each.textContent),
    titles: visible(".xtitle").filter((each) => {
      const [own, plot] = [box(each), box(each.closest(".plot"))];
      return own.left < plot.left || own.right > plot.right;
    }).map((each) => each.textContent),
    tiny: visible("svg text").filter((each) => box(each).width && box(each).height < 11).length,
    flat: visible(".nsewdrag").filter((each) => box(each).width < 130).length,
  };
}"""


def assert_readable(page):
    """On the smallest phone with larger text, and on a laptop."""
    for width, text in ((320, "125%"), (LAPTOP, "")):
        page.evaluate("size => { document.documentElement.style.fontSize = size; }", text)
        resize(page, width)
        assert page.evaluate(FAULTS) == {"wide": False, "cut": [], "titles": [], "tiny": 0, "flat": 0}, width
    assert page.problems == []


def column(page, table, heading):
    headings = [text.replace("\u200b", "") for text in page.locator(f"{table} th").all_text_contents()]
    return page.locator(f"{table} td:nth-child({headings.index(heading) + 1})").all_text_contents()


def assert_fit_for_a_stranger(page, folder, state):
    """What holds for the report of every search in which a trial has finished."""
    assert page.inner_text("h1").endswith("worth training?")
    assert "mark the answer to a question" in page.inner_text("#task")
    source, dev = folder.read("report.html").decode(), Findings(folder, state).corpus.dev
    assert str(folder.path.parent.parent) not in source
    assert [text for text in dev.contexts[:20] if text in source] == []
    assert not re.search(r"\bfitted (F1|EM)|F1 unfitted|[Nn]o clear", page.text_content("body").partition("Close")[0])

    estimates = [float(cell) for cell in column(page, "#trials", names.ESTIMATED_F1) if cell]
    assert page.is_visible("#trials th:has-text('estimated F1')")
    assert estimates == sorted(estimates, reverse=True)
    trial = decide(state).trial
    page.evaluate(f"openTrial({trial.id})")
    told = dict(zip(*(page.locator(f"dialog {tag}").all_inner_texts() for tag in ("dt", "dd")), strict=True))
    assert told["F1"] == f"{trial.latest.metrics['dev/fitted_f1']:.1f}"
    page.click("dialog button")
    if not state.spec.grid:
        assert sorted(filter(None, column(page, "#trials", "why"))) == sorted(reasons.of_trials(state).values())

    counts = page.locator("#mistakes table").first.locator("tbody tr").first.locator("td").all_inner_texts()
    assert sum(map(int, counts[1:])) == len(load_predictions(folder, trial.id, "dev", dev).ids)
    assert page.locator("nav a").all_inner_texts() == page.locator("h2").all_inner_texts()
    page.click("nav a:text('Words used here')")
    assert page.locator("#words + details dt").first.bounding_box()["y"] < 900
    assert page.url.endswith("report.html")


def shown_trials(page):
    return page.locator("#trials tr:visible td:first-child").all_inner_texts()


def test_the_commands_name_the_folder_that_the_report_lies_in_but_none_once_it_is_sent(browser, searches, tmp_path):
    original = searches["confirmed"].folder.path
    renamed = shutil.copytree(original, tmp_path / "it's $& new")
    sent = Path(shutil.copy(original / "report.html", tmp_path))
    with page_of(browser) as page:
        for report, folder in ((renamed / "report.html", renamed), (sent, Path(reproduce.PLACE))):
            page.goto(report.as_uri(), wait_until="networkidle")
            commands = [*map(shlex.split, page.locator(".command").all_text_contents())]
            assert {words[4] for words in commands if words[2] == "tuner"} == {str(folder)}
            assert [words[4] for words in commands if words[3] == "predict"] == [str(folder / "confirmed")]
            assert page.is_visible("#place") == (report is sent) == (page.get_attribute("#listing", "href") is None)


@pytest.mark.parametrize("kind", made_up.KINDS)
def test_each_kind_of_search_is_readable_on_a_phone_and_on_a_laptop(browser, searches, kind):
    search = searches[kind]
    with page_of(browser) as page:
        page.goto(search.report)
        assert page.inner_text(".lead") == search.answer.sentence
        assert {each.get_attribute("id") for each in page.locator("figure:has(svg)").all()} >= CHARTS[kind]
        assert "idle for" in page.inner_text("#idle")
        assert_readable(page)
        assert set(page.requested) <= {search.report, (search.folder.path / "figures/answer.png").as_uri()}
        if kind != "failed":
            assert_fit_for_a_stranger(page, search.folder, search.state)
        text = page.inner_text("body")
        assert ("a fault in the model" in text, "Best guess so far" in text) == (kind == "failed", kind == "running")
        assert ("confirmed/ holds" in text) == (kind == "confirmed")
        assert ("It declines" in page.inner_text("header")) == (kind in ("finished", "grid"))
        if kind == "grid":
            assert made_up.ODD in page.inner_text("#trials")
            assert made_up.ODD[:25] in page.text_content("#front .legend")
            assert page.locator("svg a, td a").count() == 0
            cells = page.eval_on_selector("#heat_map .plot", "plot => plot.data.map(each => each.marker.color)")
            reds = [int(colour[1:3], 16) for colour in cells]
            assert max(reds) - min(reds) < 0.1 * 255
            assert page.locator("#heat_map .bartext").count() == len(cells) > 1
            assert "parameters" in page.text_content("#front .xtitle")


@pytest.fixture(scope="module")
def finished(browser, searches):
    with page_of(browser, color_scheme="dark") as page:
        page.goto(searches["finished"].report)
        yield page


def test_the_first_screen_of_a_phone_has_one_score_and_how_often_the_choice_declines(finished, searches):
    state, folder = searches["finished"].state, searches["finished"].folder
    choice, dev = decide(state).choice, Findings(folder, state).corpus.dev
    assert f"estimated F1 of {choice.f1.mean:.1f} out of 100" in finished.inner_text(".lead")
    answerable = [bool(gold) for gold in dev.answers]
    margins = [load_predictions(folder, run.id, "dev", dev).margins - run.latest.threshold for run in choice.runs]
    declined = (np.array(margins)[:, answerable] <= 0).mean()
    resize(finished, PHONE)
    box = finished.locator(f"header p:has-text('It declines {declined:.0%} of the questions that do')").bounding_box()
    assert box["y"] + box["height"] < 700
    cell = finished.locator("#mistakes td").first
    assert finished.locator("#mistakes table").first.get_attribute("class") == "cards"
    assert "model" in cell.evaluate("cell => getComputedStyle(cell, '::before').content")
    resize(finished, LAPTOP)
    assert "cards" not in finished.get_attribute("#trials", "class")
    for words in ("The choice is bidaf", "Verdict: ", "The best QANet is", "within 1 F1"):
        assert words in finished.inner_text("#recommendation")
    assert "Iyer's paper reports" in finished.inner_text("body")
    went_on = sum(not each.reference and each.target == state.spec.budget for each in state.trials)
    assert f"{went_on} of 13 trials went on" in finished.inner_text("#went-on")
    assert {*finished.locator("#effects .legendtext").all_text_contents()} - {"clear"} <= {
        "not known",
        "shown to be small",
    }
    assert finished.locator("#effect-lines li").all_inner_texts() == answer.effect_lines(state)
    assert len(answer.effect_lines(state)) == finished.locator("#effects .point").count() == 5
    assert finished.locator("#race tbody tr").count() == len(state.race) == 4
    assert set(column(finished, "#trials", "from")) == {"reference", "spread", "optuna"}
    assert "compares QANets that differ in width" in finished.inner_text("body")
    words = set(finished.locator("#words + details dt").all_text_contents())
    assert words >= {"rung", "floor", "front", "span F1", "NLL", "Iyer and Le"}
    assert (searches["finished"].folder.path / "figures/answer.png").read_bytes().startswith(b"\x89PNG")


def test_it_is_dark_where_the_reader_prefers_that(finished):
    def brightness(selector, what):
        colour = finished.eval_on_selector(selector, f"each => getComputedStyle(each).{what}")
        return sum(map(int, colour[4:-1].split(",")))

    assert brightness("body", "backgroundColor") < 150
    assert brightness("#front .xtitle", "fill") > 600


def test_each_mark_says_what_it_is_and_leads_to_its_settings(finished, searches):
    state = searches["finished"].state
    for tab, trials in enumerate([decide(state).standings.ranked, state.reached[state.spec.rungs[0]]]):
        finished.locator("#front .tabs button").nth(tab).click()
        marks = finished.eval_on_selector("#front .plot", "plot => plot.data.flatMap(each => each.hovertext ?? [])")
        assert ("one run's own score" in finished.inner_text("#front figcaption")) == (tab == 1)
        assert len(marks) == len(trials) == finished.locator("#front .point").count()
    finished.locator("#front .tabs button").first.click()
    cheapest = decide(state).front[-1]
    finished.locator("#front").scroll_into_view_if_needed()
    box = min((each.bounding_box() for each in finished.locator("#front .point").all()), key=lambda box: box["x"])
    finished.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    assert f"{cheapest.name} (width={cheapest.config.model.width}" in finished.text_content("#front .hovertext")
    finished.mouse.down()
    finished.mouse.up()
    assert finished.wait_for_selector("dialog[open] h3").inner_text() == cheapest.name
    told = dict(zip(*(finished.locator(f"dialog {tag}").all_inner_texts() for tag in ("dt", "dd")), strict=True))
    assert (told["heads"], told["seed"]) == (str(cheapest.config.model.heads), str(cheapest.config.seed))
    assert told[names.SPEED] != told[names.SHARED_SPEED]
    finished.click("dialog button")


def test_the_filter_narrows_the_table_and_the_curves(finished, searches):
    state = searches["finished"].state
    stopped = [each for each in state.trials if state.outcome(each, False) == "stopped"]
    width = stopped[0].config.model.width
    wanted = [each for each in stopped if each.config.model.width == width]
    finished.fill("#filter", f"stopped width={width}")
    assert sorted(shown_trials(finished)) == sorted(trial.name for trial in wanted) != []
    curves = finished.eval_on_selector("#curves .plot", "plot => plot.data.map(each => [each.curveOf, each.x.length])")
    assert {number for number, _ in curves} == {trial.id for trial in wanted}
    assert min(points for _, points in curves) > 20
    wide = {each.name for each in state.trials if each.config.model.width == 64}
    for query, found in {
        "trial-1": {"trial-1"},
        "trial 3": {"trial-3"},
        "trial-3 trial-5": {"trial-3", "trial-5"},
        "Trial 3, bidaf": {"trial-3", "bidaf"},
        "model.width=64": wide,
        "width = 64 width=6": wide,
        "examples=3072": {each.name for each in stopped},
        "trial-99": set(),
    }.items():
        finished.fill("#filter", query)
        assert set(shown_trials(finished)) == found, query
    finished.goto(finished.url.replace("report.html", "answers.html"))
    finished.go_back()
    assert (finished.input_value("#filter"), len(shown_trials(finished))) == ("", len(state.trials))


def test_the_curves_mark_where_crops_end_and_where_the_questions_change(browser, corpus, tmp_path):
    document = made_up.SIZES | {"crop": 63, "dev_sample": 20, "trials": 5, "finishers": 2, "race": 0}
    folder, state = made_up.search(tmp_path, corpus, document, stored=False)
    write_report(Findings(folder, state))
    with page_of(browser) as page:
        page.goto((tmp_path / "report.html").as_uri())
        shapes = page.eval_on_selector("#curves .plot", "plot => plot.layout.shapes")
        [end] = [each["x0"] for each in shapes if each["label"]["text"] == "crops end"]
        assert 0 < end == state.trials[-1].config.crops_end(state.spec.budget)
        assert "not divergence" in page.inner_text("#curves figcaption")
        page.click("#curves .tabs button:text-is('F1')")
        caption = page.inner_text("#curves figcaption")
        assert ("sample of the questions" in caption, "loss" in caption) == (True, False)
        floors = page.eval_on_selector("#curves .plot", "plot => plot.data.filter(each => !('curveOf' in each))")
        assert sorted(each["y"] for each in floors) == [
            pytest.approx([floor] * 2, abs=1e-3)
            for floor in sorted(each.floor for each in state.record.questions.values())
        ]


def test_a_search_of_version_1_shows_its_scores_and_says_which_are_not_fitted(browser, tmp_path):
    folder = open_folder(shutil.copytree(ROOT / "tests/fixtures/v1/search", tmp_path / "search"))
    write_report(Findings(folder, Journal(folder).state))
    with page_of(browser) as page:
        page.goto((folder.path / "report.html").as_uri())
        headings = {text.replace("\u200b", "") for text in page.locator("#trials th:visible").all_inner_texts()}
        assert headings >= {"F1", "abstains %", names.SHARED_SPEED}
        assert "had no fitted threshold" in page.text_content("body")
        assert_readable(page)


@pytest.mark.slow
def test_the_report_of_a_thousand_trials_is_small_and_usable(browser, corpus, tmp_path):
    large = made_up.SIZES | {"trials": 1000, "random_trials": 1000, "rungs": 3, "eta": 3, "eval_every": 410}
    large["space"] = large["space"] | {"optimizer.lr": {"float": [1e-4, 1e-2], "log": True}}
    folder, state = made_up.search(tmp_path, corpus, large, slots=8, stored=False)
    write_report(Findings(folder, state))
    assert len(folder.read("report.html")) < 10**7
    with page_of(browser) as page:
        page.goto((folder.path / "report.html").as_uri())
        assert len(shown_trials(page)) == page.locator("#curves .trace").count() == 25
        assert "Showing 25 of 1,000" in page.inner_text("body")
        page.click("button:visible:text('Show more')")
        assert len(shown_trials(page)) == 50
        page.fill("#filter", "trial-999")
        assert shown_trials(page) == ["trial-999"]
        assert_readable(page)
