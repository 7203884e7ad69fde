"""The report of every kind of search, and users' text in it."""

import csv
import html
import io
import re
import shlex
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa.config.resolve import load_config
from qa.config.schema import CorpusConfig
from qa.config.settings import parse_assignments
from qa.data import practice
from qa.data.prepare import prepare
from tests.support import inline
from tests.support.commands import assert_refused, call
from tests.support.data import write_dataset
from tests.support.searches import BASE, play, scores
from tuner import cli
from tuner.evidence import ranking
from tuner.evidence.comparison import Comparison
from tuner.evidence.decision import decide
from tuner.evidence.findings import Findings
from tuner.evidence.intervals import Interval
from tuner.history.events import Ended
from tuner.history.journal import Journal
from tuner.views import advice, answer, reasons, reproduce, trial_tables
from tuner.views.report import document, export
from tuner.views.report.page import write_report
from tuner.views.table import Table, doubt
from tuner.views.trial_tables import ordered

ODD = "=<script>alert(1)</script> $x_1$ 50% & \\input{a} |{{7*7}}| 東京"


def opening(folder, live=False):
    write_report(found := Findings(folder, Journal(folder).state, live))
    sentence = html.unescape(re.sub("<.*?>", "`", re.search('"lead">(.*)</p>', folder.read("report.html").decode())[1]))
    assert sentence == advice.completed(answer.lines(found)[0], reproduce.PLACE)
    return found.recommended, sentence


def test_an_unready_search_says_what_it_is_and_recommends_nothing(corpus, tmp_path):
    def kill(event):
        if event.kind == "promoted":
            raise inline.Killed

    folder = inline.create(tmp_path / "a", corpus)
    assert opening(folder) == (None, "No recommendation: the search is empty, as no trial has begun.")
    with pytest.raises(inline.Killed):
        inline.run(folder, observe=kill)
    assert opening(folder, live=True) == (None, "No recommendation: the search is still running.")
    assert opening(folder)[1].startswith("No recommendation: the search was interrupted")
    inline.finish(folder, trials=7)
    assert opening(folder)[0] is None
    assert b"--set trials=7" in folder.read("report.html")
    assert "always abstaining" in opening(folder)[1]

    failing = inline.create(tmp_path / "b", corpus, inline.SEARCH | {"model.behaviour": "raise"})
    inline.finish(failing)
    assert opening(failing) == (None, "No recommendation: the search has failed, as no trial finished.")
    assert b"a fault in the model" in failing.read("report.html")


@pytest.mark.parametrize("model", [{"preset": "qanet_fast", "seed": 4}, {"model": "bidaf", "model.width": 128}])
def test_a_choice_above_the_floor_is_recommended_with_its_doubt_and_a_command_that_trains_it(model):
    state = play(BASE | model | {"trials": 1}, lambda trial, stop: scores(1, f1=60 + trial.id, flops=2e6))
    state.apply(Ended(state="finished"))
    findings = Findings(None, state)
    trial, (sentence, *notes) = findings.recommended, answer.lines(findings)
    assert sentence.startswith(f"The choice is {trial.name} (lr=")
    assert f"estimated F1 of {60 + trial.id}.0 out of 100" in sentence
    assert "one seed" in notes[0]
    words = shlex.split(reproduce.train_command(findings, trial))
    assert load_config(words[4], parse_assignments([word for word in words if "=" in word])) == trial.config


@pytest.mark.parametrize(
    ("epochs", "ending"), [(0.12, "choose a size."), (0.4998, "favour a larger model."), (3, "of the best.")]
)
def test_the_answer_says_what_its_budget_can_show(monkeypatch, epochs, ending):
    monkeypatch.setattr(ranking, "epochs", lambda state, examples: epochs)
    state = play(BASE, lambda trial, stop: scores(1, f1=60 + 2 * trial.id, flops=2e6))
    assert answer.of_search(state)[-1].endswith(ending)


def test_a_grid_recommends_its_best_mean_and_not_its_luckiest_seed():
    grid = {"plan": "grid", "budget": 900, "seeds": 2, "references": {"lucky": {}, "steady": {"batch_size": 8}}}
    state = play(grid, lambda trial, stop: scores(1, f1=[70, 66, 56, 66][trial.id]))
    state.apply(Ended(state="finished"))
    assert answer.of_search(state)[0].startswith("The choice is steady (batch_size=8), ")
    assert decide(state).trial.reference == "steady"  # which is what best/, the API and MLflow read


@pytest.mark.parametrize("young", [45, 52, 59, 75])
def test_no_view_puts_a_stopped_trial_above_one_that_finished(young):
    def score(trial, stop):
        return scores(2 - trial.id / 10, f1=51 + trial.id if stop == 900 else young)

    state = play(BASE | {"references": {"bidaf": "bidaf"}}, score)
    first, *rest = ordered(state)
    assert first is decide(state).trial
    assert [trial.latest.stop for trial in rest] == sorted((trial.latest.stop for trial in rest), reverse=True)
    stopped = [trial for trial in ranking.furthest_first(state) if trial.latest.stop < 900]
    assert rest[-len(stopped) :] == stopped


def test_each_trial_has_the_reason_that_the_journal_gives():
    """Each new trial is the worst so far, so only the first earn their way."""
    search = BASE | {"trials": 9, "rungs": 2, "eta": 3, "finishers": 5, "audit": 1}
    state = play(search, lambda trial, stop: scores(2, f1=80 - trial.id))
    why = reasons.of_trials(state)
    assert [why[number] for number in range(3)] == [f"rank {place} of 9" for place in (1, 2, 3)]
    for trial in state.trials[3:]:
        rank = f"rank {trial.id + 1} of 9"
        cause = "to cover the settings" if trial.covered_from else "to check the stopping"
        stopped = f"{rank}; outside the top 3, and not picked to cover the settings"
        assert why[trial.id] == (f"{cause}; {rank}" if trial.target == 900 else stopped)
    assert reasons.of_rungs(state)[0] == (
        "After 300 examples, 6 of 9 trials went on: 3 for a high rank, 2 to cover the settings and 1 to check the "
        "stopping."
    )
    overtaken = play(search, lambda trial, stop: scores(2, f1=70 + trial.id))
    assert reasons.of_trials(overtaken)[2] == "ranked high at the time; now rank 7 of 9"


@pytest.mark.parametrize(("f1", "column", "sign"), [(70, "estimated F1", -1), (0, "estimated NLL", 1)])
def test_the_leaderboard_shows_the_column_that_orders_it(f1, column, sign):
    state = play(BASE | {"finishers": 4}, lambda trial, stop: scores(2 + trial.id % 4 / 10, f1=f1 + trial.id % 3))
    rows, columns = trial_tables.leaderboard(state, live=False)
    shown = [sign * float(row[column]) for row in rows if column in row]
    assert (column in columns, len(shown) >= 4, shown) == (True, True, sorted(shown))


def test_a_difference_is_shown_to_be_small_only_if_its_whole_interval_is():
    intervals = [Interval(0, -0.9, 0.9), Interval(0, -0.9, 1.1), Interval(0, -1.1, 0.9)]
    assert [doubt(each, 1) for each in intervals] == ["shown to be small", "not known", "not known"]


@pytest.mark.parametrize(
    ("f1", "finishers", "shown"), [(70, 9, "shown to be small"), (70, 1, "not known"), (0, 9, "not known")]
)
def test_scores_that_are_alike_only_early_or_at_the_floor_show_no_effect_to_be_small(f1, finishers, shown):
    search = BASE | {"trials": 9, "rungs": 2, "eta": 9, "finishers": finishers, "space": {"model.heads": [1, 4]}}
    state = play(search, lambda trial, stop: scores(2 + trial.id / 100, f1=f1 + trial.id % 3 / 100))
    [line] = answer.effect_lines(state)
    assert f": {shown}, anywhere between -0." in line


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a (start_from=/home/ann/models/best width=8)", "a (start_from=…/best width=8)"),
        ("No such file: '/home/Ann Lee/it's/x.txt' in /srv/data", "No such file: '…/x.txt' in …/data"),
        ("--data /srv/ann/squad/ --set a=/b/c file:///home/ann/runs", "--data …/squad/ --set a=…/c file://…/runs"),
        ("s3://bucket/a/b, org/model, tables/a.csv, 1 / 2 and </b>", None),
    ],
)
def test_a_page_shows_only_the_last_part_of_an_absolute_path(text, shown):
    assert document.pathless(text) == (shown or text)


def test_a_confirmed_answer_counts_the_declined_questions_among_the_held_out_ones(corpus, tmp_path, monkeypatch):
    folder = inline.create(
        tmp_path, corpus, {"model": inline.TRIVIAL, "plan": "grid", "budget": 32, "references": {"a": {}}}
    )
    inline.finish(folder)
    state = inline.confirm(folder, 2)
    for run, threshold in zip(state.fresh, (99.0, -99.0), strict=True):  # one never answers, and the other always
        run.results[32] = run.results[32].model_copy(update={"threshold": threshold})
    monkeypatch.setattr(Comparison, "above_floor", True)
    assert "It declines 50% of the questions that do have an answer" in answer.in_full(Findings(folder, state))[1]


def test_names_questions_and_contexts_stay_text(tmp_path):
    odd = [
        replace(each, question=f"{each.question} {ODD}", context=f"{each.context} {ODD}")
        for each in practice.generate("dev")[:200]
    ]
    corpus = prepare(write_dataset(tmp_path / "data", odd[:150], odd[150:]), "none", CorpusConfig())[0]
    grid = {"model": inline.TRIVIAL, "plan": "grid", "budget": 64, "eval_every": 32, "seeds": 2}
    folder = inline.create(tmp_path / "search", corpus, grid | {"references": {ODD: {}, "_<b>": {"model.size": 3}}})
    inline.finish(folder)
    write_report(Findings(folder, inline.confirm(folder, 2)))
    page = folder.read("report.html").decode()
    for text in (page, folder.read("answers.html").decode()):
        assert "<script>alert" not in text
        assert "_<b>" not in text
    assert page.count(html.escape(ODD)) > 5
    assert "What the papers report" not in page
    for name in ("ablation", "variants", "held_out", "dev", "costs", "differences"):
        assert f"'{ODD}" in [
            cell for row in csv.reader(io.StringIO(folder.read(f"tables/{name}.csv").decode())) for cell in row
        ]
        assert r"\$x\_1\$ 50\% \& \textbackslash{}input\{a\}" in folder.read(f"tables/{name}.tex").decode()


@given(st.text(min_size=1) | st.text("\\{}$&%#_^~|[]=+-@ \n\r1a"))
def test_any_name_stays_in_its_cell(name):
    table = Table([{"name": name, "F1": "1.50 ± 0.25", "gap": "-1,000.5"}], ["name", "F1", "gap"])
    _, row = csv.reader(io.StringIO(export.as_csv(table)))
    assert row[-3:] == ["1.50", "0.25", "-1000.5"]
    assert not row[0].startswith(("=", "+", "-", "@")) or float(row[0]) <= 0
    markdown = re.sub(r"\\.", "", export.as_markdown(table)).split("\n")
    assert [line.count("|") for line in markdown] == [4, 4, 4, 0]
    latex = re.sub(r"\\text\w+\{\}|\\[&%$#_{}]|\{[\[*]\}|\$\\pm\$", "", export.as_latex(table).split("\n")[4])
    assert re.findall(r"[\\&%$#_{}^~]", latex) == ["&", "&", "\\", "\\"]


def test_the_command_needs_neither_ray_nor_mlflow_nor_torch(corpus, tmp_path, capsys):
    inline.finish(inline.create(tmp_path / "search", corpus))
    code = "import sys; sys.modules.update(ray=None, mlflow=None, torch=None); from tuner.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "report", tmp_path / "search"], capture_output=True, text=True)
    assert done.stdout.endswith("report.html\n"), done.stderr
    assert_refused(call(cli.main, ["report", tmp_path], capsys), "is not a search")
    next((tmp_path / "search/predictions").iterdir()).write_bytes(b"torn")
    without = call(cli.main, ["report", tmp_path / "search"], capsys)
    assert (without.code, ".parquet is damaged" in without.err) == (0, True)
