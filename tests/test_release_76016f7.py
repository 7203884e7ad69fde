"""What the release 76016f7 stored opens whole, and goes on to its end. The expected values are that release's own."""

import json
import shutil

import pyarrow.csv
import pytest

import qa
import tuner
from qa import cli
from qa.runtime.exported import Reader
from qa.system import device
from tests.support import inline
from tests.support.commands import call, status
from tests.support.damage import contents
from tests.support.data import ROOT
from tests.support.stored import assert_holds
from tuner import cli as tuner_cli
from tuner import plans
from tuner.commands import resume_checks
from tuner.history.events import Started
from tuner.history.journal import Journal
from tuner.storage.folder import open_folder

FIXTURES = ROOT / "tests/fixtures/76016f7"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())
DEV = FIXTURES / "data/dev.json"
RUNS = ("trials", "race", "confirmation")


@pytest.fixture
def copy(tmp_path):
    return lambda name: shutil.copytree(FIXTURES / name, tmp_path / name)


def assert_replies(reader, then):
    replies = reader.ask_all([tuple(pair) for pair in EXPECTED["asked"]])
    assert_holds([{name: getattr(reply, name) for name in then[0]} for reply in replies], then)


@pytest.mark.parametrize("name", EXPECTED["searches"])
def test_a_search_opens_whole_and_is_left_as_it_was(name, copy):
    folder, then = copy(name), EXPECTED["searches"][name]
    now = status(folder)
    assert_holds(now, {key: then["status"][key] for key in ("state", *RUNS)})
    assert_holds(now["decision"], {key: then["status"]["decision"][key] for key in ("trial", "front")})
    for new, old in zip(now["decision"]["estimates"], then["status"]["decision"]["estimates"], strict=True):
        if old["low"] is not None:  # an interval may have widened, as the changelog says
            old = old | {"low": min(new["low"], old["low"]), "high": max(new["high"], old["high"])}
        assert_holds(new, old)
    assert_holds(tuner.load_results(folder).to_pylist(), then["results"])
    assert contents(folder) == contents(FIXTURES / name)


def test_a_killed_search_goes_on_from_its_checkpoint_to_the_end_that_the_release_reached(copy):
    folder, seen = open_folder(copy("killed")), []
    resume_checks.refuse_changed_inputs(Journal(folder).state.record)
    before, then = status(folder.path)["trials"], EXPECTED["searches"]["finished"]["status"]
    inline.finish(folder, observe=seen.append)
    now = status(folder.path)
    assert (seen[0].examples, seen[0].warning) == (before[seen[0].trial]["examples"], None)
    assert seen[0].examples > 0
    assert (now["state"], len(now["trials"]), len(now["race"])) == ("finished", len(then["trials"]), len(then["race"]))
    assert {run["outcome"] for run in now["trials"] + now["race"]} <= {"completed", "stopped"}
    assert now["tuning"] == now["decision"]["tuned"] == []
    resumed, old = now["trials"][seen[0].trial], then["trials"][seen[0].trial]
    assert (resumed["examples"], resumed["config"]) == (old["examples"], old["config"])
    assert resumed["metrics"]["dev/nll"] == pytest.approx(old["metrics"]["dev/nll"], rel=0.1)  # CPUs round differently


@pytest.mark.parametrize("name", ["finished", "confirmed", "longer"])
def test_a_resume_of_an_ended_search_has_nothing_to_add(name, copy):
    folder, then = open_folder(copy(name)), EXPECTED["searches"][name]["status"]
    inline.finish(folder)
    assert_holds(status(folder.path), {key: then[key] for key in ("state", *RUNS)})


def test_a_confirmed_search_is_reported_with_its_confirmation(copy, capsys):
    folder = copy("confirmed")
    shutil.rmtree(folder / "tables")
    assert call(tuner_cli.main, ["report", folder], capsys).code == 0
    assert "bidaf" in (folder / "report.html").read_text()
    now, then = (pyarrow.csv.read_csv(each / "tables/held_out.csv") for each in (folder, FIXTURES / "confirmed"))
    assert sorted(now["F1"].to_pylist()) == sorted(then["F1"].to_pylist())


@pytest.mark.slow
@pytest.mark.parametrize(("name", "seeds"), [("confirmed", 3), ("longer", 2)])
def test_a_search_can_be_confirmed_again(name, seeds, copy):
    state = inline.confirm(open_folder(copy(name)), seeds)
    assert {len(runs) for runs in state.repeats.values()} == {seeds}
    assert {run.examples for runs in state.repeats.values() for run in runs} == {state.spec.budget}


def test_a_finished_search_can_be_made_longer_from_its_checkpoints(copy):
    folder, seen = open_folder(copy("finished")), []
    state = inline.grow(folder, {"budget": 340, "race": 0, "finishers": 0}, observe=seen.append)
    assert (state.ended, state.trials[0].examples) == ("finished", 340)
    assert next(each.examples for each in seen if each.kind == "attempt_started" and each.trial == 0) == 256


@pytest.mark.parametrize("name", EXPECTED["searches"])
def test_a_search_stays_untuned_when_it_is_resumed_and_when_it_grows(name, copy):
    state = Journal(open_folder(copy(name))).state
    assert resume_checks.requested(state, {})[1] is None
    options, change = resume_checks.requested(state, {"references.added": {"batch_size": 7}})
    state.apply(Started(options=options, hardware="", change=change))
    step = plans.next_step(state)
    assert (state.spec.tune, step.phase, step.reference, step.tuned) == ({}, "search", "added", {})


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_a_model_gives_the_same_scores_and_replies(name):
    model = qa.load_model(FIXTURES / name)
    assert_holds(model.evaluate(DEV), EXPECTED["models"][name]["scores"])
    assert_replies(model, EXPECTED["models"][name]["replies"])


def test_an_export_gives_the_same_replies():
    assert_replies(Reader(FIXTURES / "export"), EXPECTED["export"])


@pytest.mark.parametrize(("name", "said"), [("half-trained", "Resuming at 640 examples."), ("model", "is finished")])
def test_repeating_the_command_takes_a_run_to_the_end_that_the_release_reached(
    name, said, copy, capsys, monkeypatch, tmp_path
):
    for needed in ("data", name):
        copy(needed)
    shutil.copy(FIXTURES / "vectors.txt", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(device, "dedicate_process", lambda *settings: None)
    result = call(cli.main, [*EXPECTED["train"], "--output", name], capsys)
    assert result.code == 0, result.err
    assert said in result.out
    assert "was trained on all" in call(cli.main, ["evaluate", name, "data/train.json"], capsys).err
    nll = qa.load_model(tmp_path / name).evaluate(DEV)["nll"]
    assert nll == pytest.approx(EXPECTED["models"]["model"]["scores"]["nll"], rel=0.1)
