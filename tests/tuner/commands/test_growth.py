"""Building on a finished search: a larger budget, a wider space, more references, and a clean-up in between."""

import shutil
from collections import Counter

import pytest

import qa
from qa.system.errors import UserError
from qa.training.trainer import Trainer
from tests.support import inline
from tests.support.commands import assert_refused, call, status
from tests.support.data import ROOT
from tests.support.searches import spec_of
from tuner import cli
from tuner.commands import resume_checks
from tuner.evidence.decision import decide
from tuner.evidence.findings import Findings
from tuner.history.journal import Journal
from tuner.spec.search_file import amend_spec
from tuner.spec.space import parse_parameter
from tuner.spec.widening import widen
from tuner.storage.folder import LocalFolder, open_folder
from tuner.storage.lease import Lease
from tuner.views import stages
from tuner.views.report.page import write_report

SEARCH = inline.SEARCH | {"budget": 320, "rungs": 2, "eta": 2, "references": {"plain": {}}}
SEARCH |= {"optimizer.schedule": "late_decay"}
GRID = {"model": inline.TRIVIAL, "plan": "grid", "budget": 160, "seeds": 2, "batch_size": 16, "optimizer.warmup": 0}
GRID |= {"optimizer.schedule": "late_decay", "space": {"model.size": [2, 3]}}


@pytest.fixture(scope="module")
def original(corpus, tmp_path_factory):
    folder = inline.create(tmp_path_factory.mktemp("original"), corpus, SEARCH)
    inline.store_models(folder, inline.finish(folder))
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return open_folder(shutil.copytree(original.path, tmp_path / "search"))


@pytest.fixture
def trained(monkeypatch):
    """The examples that really go through a model from here on, by its seed."""
    counts, step = Counter(), Trainer.step

    def counted(trainer, windows):
        counts[trainer.config.seed] += len(windows)
        step(trainer, windows)

    monkeypatch.setattr(Trainer, "step", counted)
    return counts


def announced(folder, overrides):
    state = Journal(folder).state
    return " ".join(stages.announcement(folder, state, resume_checks.requested(state, overrides)[1].spec))


def losses(state):
    return {
        (str(trial.point), trial.config.seed): trial.results[state.spec.budget].metrics["dev/nll"]
        for trial in state.reached[state.spec.budget]
    }


def contents(folder):
    return {path: path.read_bytes() for path in folder.path.rglob("*") if path.is_file()}


def test_twice_the_budget_costs_the_added_examples_and_one_decay(folder, corpus, trained):
    finishers = {trial.id for trial in Journal(folder).state.reached[320]}
    assert "trains up to 64 examples again" in announced(folder, {"budget": 640})
    state = inline.grow(folder, {"budget": 640})
    went_on = state.reached[640]
    assert state.spec.rungs == [160, 320, 640]
    assert {0} < {trial.id for trial in went_on} < finishers
    assert trained.keys() == {trial.config.seed for trial in went_on}
    assert all(320 < examples <= 320 + 64 for examples in trained.values())
    assert [result.questions for result in went_on[1].results.values()] == ["sample", "selection", "selection"]
    assert inline.store_models(folder, state) is None
    write_report(Findings(folder, state))
    assert b"The budget rises from 320 to 640" in folder.read("report.html")
    assert "set-aside" not in inline.run(folder).journal.folder.list()


@pytest.mark.parametrize(
    ("schedule", "said", "each"),
    [
        ("late_decay", "up to 32 examples again", 192),
        ("constant", "nothing is trained again", 160),
        ("linear", "from the start, because a linear schedule cannot be extended: trial-0, trial-1", 320),
    ],
)
def test_an_extended_grid_equals_one_that_had_the_budget_all_along(corpus, tmp_path, trained, schedule, said, each):
    grid = GRID | {"optimizer.schedule": schedule, "seeds": 1}
    direct = inline.finish(inline.create(tmp_path / "direct", corpus, grid | {"budget": 320}))
    inline.finish(folder := inline.create(tmp_path / "extended", corpus, grid))
    trained.clear()
    assert said in announced(folder, {"budget": 320})
    tolerance = 0.01 if schedule == "constant" else 0  # there, the batch that the old budget cut short stays short
    assert losses(inline.grow(folder, {"budget": 320})) == pytest.approx(losses(direct), rel=0, abs=tolerance)
    assert trained.total() == 2 * each


@pytest.mark.parametrize("kind", ["promoted", "checkpointed", "evaluated"])
def test_a_kill_during_a_change_leaves_a_search_that_resumes_to_the_same_end(folder, tmp_path, kind):
    def kill(event):
        if event.kind == kind:
            raise inline.Killed

    asked = {"budget": 640, "space.batch_size": [8], "trials": 8}
    undisturbed = inline.grow(open_folder(shutil.copytree(folder.path, tmp_path / "copy")), asked)
    with pytest.raises(inline.Killed):
        inline.grow(folder, asked, observe=kill)
    assert resume_checks.requested(Journal(folder).state, asked)[1] is None  # so the command can simply be repeated
    assert losses(inline.finish(folder)) == losses(undisturbed)


def test_a_larger_budget_races_again_and_sets_a_confirmation_aside(folder):
    inline.finish(folder, race=2)
    inline.confirm(folder, 2)
    state = inline.grow(folder, {"epochs": 1.28})  # of 500 questions
    assert ([run.target for run in state.race], state.confirmation) == ([320, 320, 640, 640], None)
    assert {run["outcome"] for run in status(folder.path)["race"]} == {"completed"}
    state = inline.confirm(folder, 2)
    write_report(findings := Findings(folder, state))
    assert findings.comparison.contenders
    assert {run.config.budget for runs in state.repeats.values() for run in runs} == {640}


def test_an_added_parameter_is_tried_and_gets_an_effect_while_earlier_trials_rest(folder, trained):
    before = Journal(folder).state
    asked = {"space.optimizer.lr": [0.03], "references.large": {"model.size": 60}}
    assert "optimizer.lr is searched too: 0.01, 0.03" in announced(folder, asked)
    state = inline.grow(folder, asked)
    old, (reference, *new) = state.trials[:6], state.trials[6:]
    for trial, then in zip(old, before.trials, strict=True):  # one that was stopped may be promoted, but not repeated
        assert trained[trial.config.seed] == trial.examples - then.examples
        assert trial.point["optimizer.lr"] == 0.01
    assert (reference.name, reference.target, len(new)) == ("large", 320, 4)
    assert [trial.point["optimizer.lr"] for trial in new[:2]] == [0.03, 0.03]
    assert new[-1].proposed_by == "optuna"
    effects = {(each.setting, each.before, each.after, each.examples) for each in decide(state).effects}
    assert ("optimizer.lr", 0.01, 0.03, 320) in effects
    assert stages.history(Journal(folder).state)[1].startswith("Stage 2, after 6 trials. optimizer.lr is searched")


def test_a_wider_grid_runs_only_its_new_cells(corpus, tmp_path, trained):
    inline.finish(folder := inline.create(tmp_path, corpus, GRID))
    trained.clear()
    state = inline.grow(folder, {"space.batch_size": [8, 16], "space.model.size": [4]})
    cells = Counter((trial.config.model.size, trial.config.batch_size, trial.config.seed) for trial in state.trials)
    assert cells == {(size, batch, seed): 1 for size in (2, 3, 4) for batch in (8, 16) for seed in (0, 1)}
    assert trained.total() == 8 * 160
    assert [len(each.runs) for each in decide(state).standings.ranked] == [2] * 6


@pytest.mark.parametrize(
    ("old", "added", "wider"),
    [
        ([1, 2], [8], [1, 2, 8]),
        ([1, 2, 4], [2], [1, 2, 4]),
        ({"int": [1, 3]}, [5], [1, 2, 3, 5]),
        ({"int": [1, 3]}, {"int": [2, 6]}, {"int": [1, 6]}),
        ([2, 16], {"int": [4, 8]}, {"int": [2, 16]}),
        ({"float": [1, 2], "log": True}, [4], {"float": [1, 4], "log": True}),
    ],
)
def test_a_space_only_grows(old, added, wider):
    name = "optimizer.lr" if "float" in old else "model.blocks"
    spec = spec_of({"budget": 900, "space": {name: old}})
    assert widen(spec, amend_spec(spec, {f"space.{name}": added}), {})[0].space[name] == parse_parameter(name, wider)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"references.plain.model.size": 9}, "references.plain was"),
        ({"references.plain": None}, "is now unset"),
        ({"budget": 1e3}, "budget was 320"),
        ({"references.more": {"model.size": 9}, "trials": 6}, "cannot leave out a reference"),
        ({"space.batch_size": [0]}, "batch_size is 0"),
        ({"space.model.size": {"int": [2, 50], "when": {"batch_size": 8}}}, "cannot change"),
    ],
)
def test_a_change_that_would_spoil_the_search_is_refused(original, asked, message):
    with pytest.raises(UserError, match=message):
        resume_checks.requested(Journal(original).state, asked)


def test_a_clean_search_keeps_its_answer_and_says_what_it_would_train_again(folder, corpus, tmp_path, capsys):
    before, kept = contents(folder), open_folder(shutil.copytree(folder.path, tmp_path / "kept"))
    with Lease(folder, None):
        assert_refused(call(cli.main, ["clean", folder], capsys), "another driver")
    foreseen = call(cli.main, ["clean", folder, "--dry-run"], capsys).out
    assert contents(folder) == before
    said = call(cli.main, ["clean", folder], capsys).out
    assert said.splitlines()[:-1] == foreseen.splitlines()[:-1]
    assert "trains it again from the start: plain, trial-1" in said
    assert sum(map(len, contents(folder).values())) < sum(map(len, before.values()))
    assert (folder.list("checkpoints"), status(folder.path)) == ([], status(kept.path))
    assert call(cli.main, ["clean", folder], capsys).out == "There is nothing to free.\n"
    assert call(cli.main, ["report", folder], capsys).code == 0

    shutil.rmtree(folder.path / "best")
    assert inline.store_models(folder, Journal(folder).state) is None
    assert folder.read("best/weights.safetensors") == kept.read("best/weights.safetensors")
    assert "their checkpoints have been removed" in announced(folder, {"budget": 640})
    assert losses(inline.grow(folder, {"budget": 640})) == losses(inline.grow(kept, {"budget": 640}))


def test_a_kill_during_a_clean_up_loses_nothing(folder, corpus, monkeypatch, capsys):
    delete, weights = LocalFolder.delete, folder.read("best/weights.safetensors")

    def delete_and_die(self, name):
        delete(self, name)
        if name.startswith("checkpoints/"):
            raise inline.Killed

    while folder.list("checkpoints"):
        with monkeypatch.context() as patch, pytest.raises(inline.Killed):
            patch.setattr(LocalFolder, "delete", delete_and_die)
            call(cli.main, ["clean", folder], capsys)
        assert inline.store_models(folder, inline.finish(folder)) is None
        assert folder.read("best/weights.safetensors") == weights


@pytest.mark.parametrize("name", ["confirmed", "grid"])
def test_a_search_of_the_first_release_is_widened_extended_and_cleaned(name, tmp_path, capsys):
    folder = open_folder(shutil.copytree(ROOT / "tests/fixtures/v1" / name, tmp_path / name))
    before = Journal(folder).state
    budget = before.spec.budget + 64
    size = {} if before.spec.grid else {"trials": len(before.trials) + 1}
    state = inline.grow(folder, {"budget": budget, "space.model.kernel_size": [3]} | size)
    assert state.ended == "finished"
    assert {trial.point["model.kernel_size"] for trial in state.reached[budget] if not trial.reference} >= {3}
    assert all(
        now.results.items() >= then.results.items() for now, then in zip(state.trials, before.trials, strict=False)
    )
    assert call(cli.main, ["clean", folder], capsys).code == 0
    assert inline.store_models(folder, state) is None
    assert qa.load_model(folder.path / "best").ask("The ship Vel sank.", "What sank?").best_span
    assert call(cli.main, ["report", folder], capsys).code == 0
