"""What a user sees of tuning, on made-up scores whose best rate is known."""

import io
import json
import math
import shlex

import pytest

from qa.config.resolve import load_config
from qa.config.settings import parse_assignments
from qa.scoring import metrics
from tests.support import inline, made_up
from tests.support.browser import page_of
from tests.support.searches import play, record_of
from tests.support.tracking import client_of, shown
from tests.tuner.plans.test_tuning import GRID, OPTIMIZERS, PEAKS, SIZES, by_optimizer, by_width, peaked
from tests.tuner.views.test_report_in_a_browser import assert_fit_for_a_stranger, assert_readable
from tuner.commands.viewing import compare
from tuner.evidence.best_values import best_values, with_values
from tuner.evidence.decision import decide
from tuner.evidence.findings import Findings
from tuner.evidence.readings import readings
from tuner.history.events import Ended, Started
from tuner.history.state import SearchState
from tuner.plans.confirm import request
from tuner.spec.scale import RATE
from tuner.views import answer, describe, paper, reproduce, trial_tables
from tuner.views.report import tuning_charts
from tuner.views.report.page import write_report
from tuner.views.terminal.live import Display
from tuner.views.terminal.summary import summary
from tuner.views.tracking import board

WIDTHS = GRID | {"space": {"model.width": [8, 32]}}
USUAL = peaked(lambda trial: 0.01, gain=lambda trial: 3 * (trial.config.model.width == 32))


def ended(document, score, **options):
    state = play(document, score, **options)
    state.apply(Ended(state="finished" if state.trials else "failed"))
    return state


def said(state):
    return "\n".join([*answer.lines(Findings(None, state)), *summary(state, live=False)])


def test_the_readings_stand_side_by_side_and_the_answer_gives_the_tuned_value():
    state = ended(OPTIMIZERS, peaked(by_optimizer))
    first, other = paper.table(state).rows
    assert [float(row["lr"]) for row in (first, other)] == pytest.approx([*PEAKS.values()], rel=0.25)
    for heading, reading in zip(("shared", "tuned", "equal cost"), readings(state), strict=True):
        assert other[heading] == "{:+.1f} ({:+.1f} to {:+.1f})".format(*reading.change(state))
    text = said(state)
    assert f"tuning set its learning rate to {decide(state).trial.tuned[RATE]:g}." in text
    assert "6 completed. Tuning runs: 6 completed, 5 stopped. Reading runs: 3 completed." in text
    assert (other["shared"] in text, "not tuned" in text, "edge" in text) == (True, False, False)
    examples = 5 * 225 + 15 * 900
    assert describe.effort(state) == f"11 tuning runs, 6 trials and 3 reading runs trained on {examples:,} examples"


def test_the_heading_gives_the_range_and_the_bound_and_shows_no_tuned_rate_as_fixed():
    *_, papers, plan = describe.heading(SearchState(record_of(OPTIMIZERS)))
    assert "lr tuned (0.5)" in papers
    assert "learning rate (first tried from 0.00333 to 0.03)" in plan
    assert "at most 12 tuning runs" in plan
    assert "tun" not in " ".join(describe.heading(SearchState(record_of(OPTIMIZERS | {"tune": "none"}))))


@pytest.mark.parametrize(
    ("changes", "verdict", "effect"),
    [
        ({"tune": "none"}, "not tuned, so this holds at a rate of 0.01.", "at a learning rate of 0.01."),
        ({RATE: 0.02}, "not tuned, so this holds at a rate of 0.02.", "at a learning rate of 0.02."),
        ({"references": {"own": {RATE: 0.03}}}, "at a rate of 0.03 for own.", "with the learning rate tuned."),
        (
            {"tune": "none", "references": {"own": {RATE: 0.03}}},
            "at a rate of 0.01 for the searched models and 0.03 for own.",
            "at a learning rate of 0.01.",
        ),
    ],
)
def test_a_claim_at_a_rate_that_was_not_tuned_names_that_rate(changes, verdict, effect):
    state = ended(WIDTHS | changes, USUAL)
    assert verdict in answer.of_search(state)[1]
    assert verdict in " ".join(paper.notes(state))
    assert answer.effect_lines(state)[0].endswith(effect)


def diverging_when_shared(trial, stop):
    return None if trial.phase == "shared" else peaked(by_optimizer)(trial, stop)


@pytest.mark.parametrize(
    ("document", "score", "sentence"),
    [
        (GRID | {"space": {"model.width": [8, 128]}}, USUAL, "one side costs 16.0 times as much as the other"),
        (WIDTHS, USUAL, "At equal cost, width=32 has 900 examples and the baseline 3,600."),
        (WIDTHS | {"seeds": 1}, USUAL, "no interval if it rests on one seed"),
        (OPTIMIZERS, diverging_when_shared, "adadelta has no shared reading: 3 runs diverged."),
        (GRID | {"references": {"a": {}, "b": {RATE: 0.02}}}, USUAL, "b has no shared reading, because it fixes"),
        (GRID | {"references": {"only": {}}}, peaked(lambda trial: 1e5), "lies on the edge of the values"),
        (
            OPTIMIZERS,
            lambda trial, stop: None if trial.reference == "adadelta" else USUAL(trial, stop),
            "adadelta is left out, because none of its tuning runs finished",
        ),
        (OPTIMIZERS, lambda trial, stop: None, "the search has failed, as no tuning run finished"),
        (OPTIMIZERS, lambda trial, stop: None, "tuning adam (lr=0.01) diverged"),
    ],
)
def test_what_is_missing_or_unsure_is_said(document, score, sentence):
    assert sentence in said(ended(document, score))


def test_settling_counts_the_runs_that_more_seeds_really_add():
    score = peaked(by_optimizer, noise=0.5)
    state = ended(OPTIMIZERS, score)
    _, seeds, runs = answer.settling_option(state)
    before = len(state.all_trials)
    state.apply(Started(options=state.spec.options.model_copy(update={"seeds": seeds}), hardware=""))
    assert len(play(None, score, state=state).all_trials) - before == runs


def test_the_interval_of_a_noisy_f1_is_printed_no_higher_than_100():
    score = peaked(by_width, noise=3, gain=lambda trial: 26)
    state = ended(SIZES | {"references": None, "trials": 12, "race": 0}, score)
    best = decide(state).standings.ranked[0].f1
    assert best.mean < 100 < best.high < math.inf
    assert trial_tables.front(state).rows[0]["95% interval"] == f"{best.low:.1f} to 100.0"
    assert paper.table(state).rows[0]["estimated F1"].endswith(" to 100.0)")


def test_under_asha_the_front_the_command_and_the_chart_have_the_best_values():
    state = ended(SIZES | {"references": None}, peaked(by_width, 0.2))
    trial = decide(state).front[0]
    best = best_values(state, trial)[RATE].value
    assert best != trial.tuned[RATE]
    assert float(trial_tables.front(state).rows[0]["lr"]) == float(paper.table(state).rows[0]["lr"]) == best
    words = shlex.split(reproduce.train_command(Findings(None, state), trial))
    at_best = with_values(trial.config, {RATE: best})
    assert load_config(words[4], parse_assignments([word for word in words if "=" in word])) == at_best
    [chart] = tuning_charts.charts(state)
    series = {each.name: each for each in chart.series}
    curve = series[f"{trial.name}, fitted"]
    assert series["fitted peak"].x[0] == best == pytest.approx(min(zip(curve.y, curve.x, strict=True))[1], rel=0.15)
    assert len(series["whole runs"].x) == len(state.all_trials)
    assert "tuning run" not in describe.heading(state)[-1]
    assert "width from 8 to 64" in [row["name"] for row in paper.table(state).rows]


def test_the_table_for_a_paper_says_that_a_sampled_trials_best_rate_is_fitted():
    assert "no run at those values" in " ".join(paper.notes(play(SIZES | {"trials": 6}, peaked(by_width))))
    assert "no run at those values" not in " ".join(paper.notes(play(OPTIMIZERS, peaked(by_optimizer))))


def test_the_chart_tells_short_whole_and_diverged_runs_apart():
    state = ended(GRID | {"references": {"only": {}}}, peaked(lambda trial: 3e-4, diverges=1.5))
    _, chart = tuning_charts.charts(state)
    series = {each.name: each for each in chart.series}
    assert series["only"].y == [
        run.results[900].metrics[metrics.FITTED_F1] for run in trial_tables.by_value(state.tuning) if 900 in run.results
    ]
    assert len(series["only, short"].x) + len(series["diverged"].x) == len(state.tuning)
    assert series["chosen value"].x == [state.trials[0].tuned[RATE]]


def test_the_live_lines_tell_the_runs_apart(monkeypatch):
    state, stream = SearchState(record_of(OPTIMIZERS)), io.StringIO()
    display, apply = Display(stream), state.apply
    monkeypatch.setattr(state, "apply", lambda event: (apply(event), display.event(state, event)))
    play(None, peaked(by_optimizer), state=state)
    for words in ("tuning adam (lr=0.01) begins", "after 8 tuning runs; 5 went no further", "seed 2 (shared lr=0.00"):
        assert words in stream.getvalue()


def with_a_peak(trial, rng):
    return 70 - 2 * math.log(trial.config.optimizer.lr / 0.01, 3) ** 2 + rng.gauss(
        0, 0.1
    ), 1e5 * trial.config.model.width


@pytest.fixture(scope="module")
def stored(corpus, tmp_path_factory):
    document = GRID | {"seeds": 2, "references": {made_up.ODD: {}, "narrow": {"model.width": 8}}}
    folder, state = made_up.search(tmp_path_factory.mktemp("tuned") / "search", corpus, document, with_a_peak)
    write_report(Findings(folder, state))
    return folder, state


def test_the_report_has_the_table_the_method_and_a_chart_whose_marks_lead_to_their_runs(stored, browser):
    folder, state = stored
    assert "| shared | tuned | equal cost |" in folder.read("tables/paper.md").decode()
    for words in (r"95\% interval", "from 0.00333 to 0.03", describe.effort(state), "2 cores"):
        assert words in folder.read("tables/method.tex").decode()
    assert folder.read("tables/variants.tex")
    assert folder.read("figures/tuning.pdf").startswith(b"%PDF")
    with page_of(browser) as page:
        page.goto((folder.path / "report.html").as_uri())
        assert_readable(page)
        assert_fit_for_a_stranger(page, folder, state)
        for run in (state.tuning[0], state.readings[0]):
            page.evaluate(f"openTrial({run.id})")
            assert page.locator("dialog h3").text_content() == describe.name_of(state, run)
        assert page.locator("#tuning .point").count() == sum(len(run.results) for run in state.tuning) + 2
        assert page.problems == []


def test_mlflow_keeps_tuning_and_reading_runs_in_a_view_of_their_own(stored, blank_store, tmp_path):
    folder, state = stored
    (store := tmp_path / "mlflow.db").write_bytes(blank_store.read_bytes())
    shown(store, folder.path)
    client = client_of(store)
    experiment = client.get_experiment_by_name(state.spec.name)
    for view, wanted in (("board", state.trials), ("tuning", [*state.tuning, *state.readings])):
        [saved] = [tag for name, tag in experiment.tags.items() if name.startswith(board.TAG_PREFIX + view)]
        found = client.search_runs([experiment.experiment_id], json.loads(json.loads(saved)["state"])["searchFilter"])
        listed = [(run.data.tags["phase"], run.data.metrics["lr"]) for run in found]
        assert sorted(listed) == sorted((run.phase, run.tuned[RATE]) for run in wanted)


def test_an_untuned_search_says_so_when_it_is_compared_confirmed_or_repeated(stored, corpus, tmp_path):
    document = {"model": inline.TRIVIAL, "plan": "grid", "budget": 32, "references": {"a": {}, "b": {"model.size": 3}}}
    folder = inline.create(tmp_path / "untuned", corpus, document)
    rate = inline.finish(folder).trials[0].config.optimizer.lr
    text = "\n".join(compare([stored[0].uri, folder.uri], tmp_path / "page.html", overwrite=False))
    assert f"tuned the learning rate, and its {len(stored[1].tuning)} tuning runs" in text
    assert (
        f"tuned nothing, and its 2 trials trained on 64 examples. Its results hold at a learning rate of {rate}" in text
    )
    findings = Findings(folder, inline.confirm(folder, 2))
    assert f"holds at a rate of {rate}." in answer.lines(findings)[1]
    assert "--set tune=none" in reproduce.search_command(findings)


@pytest.mark.parametrize(
    ("study", "row"),
    [
        ({"references": {"a": {}, "b": {"model.size": 3}}}, "b"),
        ({"space": {"model.size": [2, 3], "batch_size": [8, 16]}}, "size from 2 to 3"),
    ],
)
def test_a_tested_effect_is_the_held_out_reading_of_its_row(corpus, tmp_path, study, row):
    folder = inline.create(tmp_path, corpus, {"model": inline.TRIVIAL, "plan": "grid", "budget": 32} | study)
    state = inline.finish(folder, confirm=request(inline.finish(folder), 2, [], "model.size"))
    [found] = tests = Findings(folder, state).tested
    cells = {each["name"]: each.get("held-out") for each in paper.table(state, tests).rows}
    assert float(cells[row].split()[0]) == pytest.approx(found.change.mean, abs=0.05)
    assert len({describe.name_of(state, run) for run in state.fresh}) == 4
