"""The report as its reader meets it: on a phone and on a laptop, light and dark."""

import shlex
import shutil
from pathlib import Path

import pytest

from tests.support import made_up
from tests.support.browser import LAPTOP, PHONE, page_of, resize
from tests.support.data import ROOT
from tuner.evidence.decision import decide
from tuner.history.journal import Journal
from tuner.storage.folder import open_folder
from tuner.views import answer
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
    tiny: visible("svg text").filter((each) => box(each).width && box(each).height < 11).length,
    flat: visible(".nsewdrag").filter((each) => box(each).width < 130).length,
  };
}"""


def assert_readable(page):
    for width in (PHONE, LAPTOP):
        resize(page, width)
        assert page.evaluate(FAULTS) == {"wide": False, "cut": [], "tiny": 0, "flat": 0}, width
    assert page.problems == []


def shown_trials(page):
    return page.locator("#trials tr:visible td:first-child").all_inner_texts()


def test_the_commands_follow_a_renamed_folder_but_not_a_report_that_was_sent(browser, searches, tmp_path):
    original = searches["confirmed"].folder.path
    renamed = shutil.copytree(original, tmp_path / "it's $new")
    sent = shutil.copy(original / "report.html", tmp_path)
    with page_of(browser) as page:
        for report, folder in ((renamed / "report.html", renamed), (Path(sent), original)):
            page.goto(report.as_uri(), wait_until="networkidle")
            commands = [*map(shlex.split, page.locator(".command").all_text_contents())]
            assert {words[4] for words in commands if words[2] == "tuner"} == {str(folder)}
            assert [words[4] for words in commands if words[3] == "predict"] == [str(folder / "confirmed")]


@pytest.mark.parametrize("kind", made_up.KINDS)
def test_each_kind_of_search_is_readable_on_a_phone_and_on_a_laptop(browser, searches, kind):
    search = searches[kind]
    with page_of(browser) as page:
        page.goto(search.report)
        assert page.inner_text("h1") == search.answer.sentence
        assert {each.get_attribute("id") for each in page.locator("figure:has(svg)").all()} >= CHARTS[kind]
        assert str(search.folder.path) in page.inner_text("#next")
        assert "idle for" in page.inner_text("#idle")
        assert_readable(page)
        assert page.requested == [search.report]
        text = page.inner_text("body")
        assert ("a fault in the model" in text, "Best guess so far" in text) == (kind == "failed", kind == "running")
        assert ("confirmed/ holds" in text) == (kind == "confirmed")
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


def test_the_first_screen_has_the_answer_and_its_command(finished, searches):
    state = searches["finished"].state
    top = finished.inner_text("#recommendation")
    for words in ("Train bidaf", "abstaining on", "Verdict: ", "The best QANet is", "within 1 F1"):
        assert words in top
    assert finished.locator("#next pre:has-text('qa train')").first.bounding_box()["y"] < 800
    assert finished.locator("#effect-lines li").all_inner_texts() == answer.effect_lines(state)
    assert len(answer.effect_lines(state)) == finished.locator("#effects .point").count() == 5
    assert finished.locator("#race tbody tr").count() == len(state.race) == 4
    assert all(origin in finished.inner_text("#trials") for origin in ("reference", "spread", "optuna"))
    assert "compares QANets that differ in width" in finished.inner_text("body")
    words = set(finished.locator("#words + dl dt").all_inner_texts())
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
    assert told["speed"] != told["shared speed"]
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
    finished.fill("#filter", "trial-1")
    assert shown_trials(finished) == ["trial-1"]


def test_a_search_of_version_1_shows_its_scores_and_says_which_are_not_fitted(browser, tmp_path):
    folder = open_folder(shutil.copytree(ROOT / "tests/fixtures/v1/search", tmp_path / "search"))
    write_report(folder, Journal(folder).state, live=False)
    with page_of(browser) as page:
        page.goto((folder.path / "report.html").as_uri())
        headings = set(page.locator("#trials th:visible").all_inner_texts())
        assert headings >= {"fitted F1", "abstains %", "shared speed"}
        assert "had no fitted threshold" in page.text_content("body")
        assert_readable(page)


@pytest.mark.slow
def test_the_report_of_a_thousand_trials_is_small_and_usable(browser, corpus, tmp_path):
    large = made_up.SIZES | {"trials": 1000, "random_trials": 1000, "rungs": 3, "eta": 3, "eval_every": 410}
    large["space"] = large["space"] | {"optimizer.lr": {"float": [1e-4, 1e-2], "log": True}}
    folder, state = made_up.search(tmp_path, corpus, large, slots=8, stored=False)
    write_report(folder, state, live=False)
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
