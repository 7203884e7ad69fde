"""Whatever is done to a search, and in whatever order, all that it shows and hands out is its present answer."""

import csv
import html
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

import qa.cli
import tuner
from tests.support import inline, learnable, rayless, tracking
from tests.support.commands import call
from tuner import cli

GRID = {"plan": "grid", "model": inline.TRIVIAL, "optimizer.lr": 0.05, "optimizer.warmup": 0, "batch_size": 16}
GRID |= {"budget": 96, "time_alone": "none", "space": {"model.size": [1, 2]}}
SEARCHES = {
    "grid": GRID,
    "hopeless": GRID | {"optimizer.lr": 1e-6},
    "asha": GRID | {"plan": "asha", "trials": 3, "rungs": 2, "eta": 2},
}
STEPS = ["confirm", "longer", "wider", "more", "clean", "move", "copy"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return learnable.inputs(tmp_path_factory.mktemp("inputs"))[1]


@pytest.fixture(autouse=True)
def without_ray(monkeypatch, tmp_path):
    rayless.replace_ray(monkeypatch, tmp_path)
    monkeypatch.chdir(tmp_path)


class User:
    def __init__(self, folder, document, data, capsys):
        self.folder, self.capsys, self.size, self.seeds = folder, capsys, 2, 1
        self.document = document
        self.ended(tuner.run_search(document, profile="cpu", data=data, vectors="none", output=folder))

    def ended(self, result):
        self.result, self.said = result, self.capsys.readouterr().out

    def run(self, *arguments):
        done = call(cli.main, arguments, self.capsys)
        assert done.code == 0, done.err
        return done.out

    def status(self):
        return json.loads(self.run("status", self.folder, "--json"))

    def resume(self, **settings):
        self.ended(tuner.resume_search(self.folder, settings=settings))

    def confirm(self):
        self.seeds += 1
        self.ended(tuner.confirm_search(self.folder, seeds=self.seeds))

    def longer(self):
        self.seeds = 1
        self.resume(budget=max(trial["examples"] for trial in self.status()["trials"]) + 96)

    def wider(self):
        self.size *= 4
        self.resume(**{"space.model.size": [self.size]})

    def more(self):
        trials = self.status()["trials"]
        is_grid = self.document["plan"] == "grid"
        self.resume(**{"seeds": len({each["seed"] for each in trials}) + 1} if is_grid else {"trials": len(trials) + 2})

    def clean(self):
        self.run("clean", self.folder)
        self.resume()

    def move(self):
        self.folder = self.folder.rename(f"{self.folder} moved")
        self.resume()

    def copy(self):
        self.folder = Path(shutil.copytree(self.folder, f"{self.folder}'s copy"))
        self.resume()

    def models(self):
        return {path.read_bytes() for path in self.folder.rglob("weights.safetensors")}

    def report(self):
        return html.unescape((self.folder / "report.html").read_text())


def answer_in(text):
    return re.search(r'(?:^|"lead">)((?:The choice is|No recommendation:) .*?)(?:</p>|$)', text, re.MULTILINE)[1]


def assert_all_agree(user, store):
    status, result = user.status(), user.result
    decision, model = status["decision"], user.folder / status["decision"]["model"]
    assert (result.winner, result.verdict, result.best) == (decision["trial"], decision["verdict"], str(model))
    assert result.confirmed == (str(model) if decision["confirmed"] else None)

    shown = user.run("status", user.folder)
    [sentence] = {answer_in(text) for text in (user.said, shown, user.report())}
    assert sentence.startswith(
        "No recommendation" if result.verdict == "none" else f"The choice is trial-{result.winner} ("
    )
    assert (f"(look {decision['looks']} at them)" in sentence) == decision["confirmed"]

    run = json.loads((model / "run.json").read_text())
    budget = max(trial["examples"] for trial in status["trials"])
    assert (run["name"], run["settings"]) == (f"trial-{result.winner}", status["trials"][result.winner]["config"])
    assert json.loads((model / "model.json").read_text())["examples"] == budget

    [command] = re.findall(r"python -m qa predict .*", user.said)
    assert command.replace(shlex.quote(str(model)), f"SEARCH_FOLDER/{model.name}") in user.report()
    assert shlex.split(command)[4] == str(model)
    assert call(qa.cli.main, shlex.split(command)[3:], user.capsys).code == 0

    mirrored = tracking.shown(store, user.folder)
    assert (mirrored.winner, mirrored.verdict) == ("" if result.verdict == "none" else run["name"], result.verdict)
    assert mirrored.model == (model / "model.json").read_bytes()
    assert mirrored.report == (user.folder / "report.html").read_bytes()

    assert ("tuner confirm" in user.said) == (not decision["confirmed"])
    assert ("never saw" in user.said) == (not decision["looks"])
    for name in ("confirmed", "tables/held_out.csv", "figures/intervals.pdf"):
        assert (user.folder / name).exists() == decision["confirmed"]


def follow(user, steps, store):
    assert_all_agree(user, store)
    for step in steps:
        before = user.models()
        getattr(user, step)()
        assert_all_agree(user, store)
        assert before <= user.models()


def test_every_view_names_the_same_model_as_a_search_is_confirmed_and_changed(data, store, tmp_path, capsys):
    follow(User(tmp_path / "a", GRID, data, capsys), ["confirm", "wider", "move", "confirm", "clean", "longer"], store)


@pytest.mark.slow
@settings(max_examples=3, phases=[Phase.explicit, Phase.generate], suppress_health_check=list(HealthCheck))
@given(st.sampled_from(sorted(SEARCHES)), st.lists(st.sampled_from(STEPS), min_size=3, max_size=5))
@example("asha", ["confirm", "more", "copy", "wider"])
def test_every_view_names_the_same_model_after_any_chain_of_commands(
    data, store, tmp_path_factory, capsys, kind, steps
):
    follow(User(tmp_path_factory.mktemp("chain") / "a", SEARCHES[kind], data, capsys), steps, store)


def test_outdated_results_are_set_aside_under_their_stage_and_looks_are_counted(data, tmp_path, capsys):
    user = User(tmp_path / "a", GRID | {"optimizer.warmup": 100}, data, capsys)
    user.confirm()
    assert "longer than the budget of 96" in user.said
    names = ("best/weights.safetensors", "confirmed/weights.safetensors", "tables/held_out.csv", "report.html")
    first = [(user.folder / name).read_bytes() for name in names]
    user.longer()
    assert [(user.folder / "earlier/stage-1" / name).read_bytes() for name in names] == first
    assert "longer than the budget" not in user.said + user.report()
    assert "(look 2 at them)" in user.said

    for look in (2, 3):
        user.confirm()
        for name in ("held_out", "dev", "differences"):
            rows = csv.DictReader((user.folder / f"tables/{name}.csv").read_text().splitlines())
            assert {row["look"] for row in rows} == {str(look)}
    user.ended(tuner.confirm_search(user.folder))  # it has nothing to add
    assert user.status()["decision"]["looks"] == 3
    assert sorted(path.name for path in (user.folder / "earlier").iterdir()) == ["stage-1", "stage-2"]


def test_no_view_recommends_what_the_confirmation_did_not(data, tmp_path, capsys, monkeypatch):
    other = User(tmp_path / "b", GRID, data, capsys)
    user = User(tmp_path / "a", GRID, data, capsys)
    assert user.result.verdict == "leading"
    monkeypatch.setattr("tuner.evidence.comparison.Comparison.above_floor", False)
    user.confirm()
    assert user.result.verdict == user.status()["decision"]["verdict"] == "none"
    compared = user.run("compare", other.folder, user.folder)
    assert f"{user.folder}: No recommendation" in compared
    assert "The choice of" not in compared
    assert "The choice is" not in user.run("status", user.folder)


def test_a_resume_that_changes_nothing_leaves_a_calibrated_model_alone(data, tmp_path, capsys):
    user = User(tmp_path / "a", GRID, data, capsys)
    manifest = user.folder / "best/model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"threshold": 1.25}))
    user.resume()
    assert json.loads(manifest.read_text())["threshold"] == 1.25
    assert not (user.folder / "earlier").exists()


def test_the_reports_commands_work_once_the_whole_project_has_moved(data, tmp_path, capsys):
    project = tmp_path / "project"
    user = User(project / "a", GRID, shutil.copytree(data, project / "data"), capsys)
    user.folder = project.rename(tmp_path / "renamed") / "a"
    user.run("report", user.folder)
    assert str(project) not in user.report()
    report = user.report().replace("SEARCH_FOLDER", shlex.quote(str(user.folder)))
    train, repeat = (re.search(f"python -m ({start} .*?)</", report)[1] for start in ("qa train", "tuner.search"))
    assert call(qa.cli.main, shlex.split(train)[1:], capsys).code == 0
    assert answer_in(user.run("search", *shlex.split(repeat)[1:])) == answer_in(user.said)
