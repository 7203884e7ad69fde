"""Searches that the first release stored open whole, and go on under today's rule."""

import json
import shutil

import pytest

import tuner
from tests.support import inline
from tests.support.commands import status
from tests.support.data import ROOT
from tuner.commands import resume_checks
from tuner.evidence.findings import Findings
from tuner.history.journal import Journal
from tuner.storage.folder import open_folder
from tuner.views import describe
from tuner.views.best_model import holds
from tuner.views.report.page import write_report

FIXTURES = ROOT / "tests/fixtures/v1"
EXPECTED = json.loads((FIXTURES / "searches.json").read_text())


@pytest.fixture
def copy(tmp_path):
    return lambda name: open_folder(shutil.copytree(FIXTURES / name, tmp_path / name))


@pytest.mark.parametrize("name", EXPECTED)
def test_it_opens_whole(name, copy):
    folder = copy(name)
    now, then = status(folder.path), EXPECTED[name]["status"]
    assert now["state"] == then["state"]
    for phase in ("trials", "confirmation"):
        for new, old in zip(now[phase], then[phase], strict=True):
            assert new["metrics"].items() >= old["metrics"].items()
            assert new.items() >= (old | {"metrics": new["metrics"]}).items()
    assert tuner.load_results(folder.path).num_rows == EXPECTED[name]["evaluations"]


def test_an_unfinished_search_goes_on_under_todays_rule_and_is_told_so(copy):
    folder = copy("unfinished")
    before = Journal(folder).state
    resume_checks.refuse_changed_inputs(before.record)
    assert [trial.proposed_by for trial in before.trials] == ["reference"] + ["spread"] * 3
    assert any("earlier rule" in line for line in describe.heading(before))
    state = inline.finish(folder, race=2)
    assert (len(state.trials), len(state.race), state.ended) == (7, 2, "finished")
    assert len({trial.config.seed for trial in state.all_trials[4:]}) == 5


@pytest.mark.parametrize("name", ["grid", "confirmed"])
def test_a_finished_search_keeps_its_model_whatever_todays_rule_would_choose(name, copy, monkeypatch):
    folder = copy(name)
    files = {file: folder.read(f"best/{file}") for file in folder.list("best")}
    monkeypatch.setattr("tuner.evidence.decision.judge", lambda ranked, *others: ("clear", ranked[-1], ranked[0]))
    trained = len(Journal(folder).state.all_trials)
    state = inline.finish(folder)
    inline.store_models(folder, state)
    assert holds(Findings(folder, state), "best")
    assert (len(state.all_trials), files) == (trained, {file: folder.read(f"best/{file}") for file in files})


def test_finished_trials_get_fitted_scores_from_their_stored_answers(copy):
    state = Journal(copy("grid")).state
    assert all(len(trial.latest.gains) > 1 for trial in state.trials)


def test_a_confirmed_search_keeps_its_comparison_and_can_be_given_more_seeds(copy):
    folder = copy("confirmed")
    stored = folder.read("tables/held_out.csv").decode().splitlines()
    write_report(findings := Findings(folder, Journal(folder).state))
    assert [each.trial.name for each in findings.comparison.ranked] == [row.split(",")[0] for row in stored[1:]]
    assert findings.confirmed
    assert {len(runs) for runs in inline.confirm(folder, 3).repeats.values()} == {3}


def test_a_grid_takes_another_seed_and_stores_its_best_mean(copy):
    folder = copy("grid")
    state = inline.finish(folder, seeds=3)
    assert [trial.config.seed for trial in state.reached[state.spec.budget]] == [0, 0, 1, 1, 2, 2]
    assert inline.store_models(folder, state) is None
    assert holds(Findings(folder, state), "best")
