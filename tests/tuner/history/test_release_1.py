"""Searches that the first release stored keep their rule, though the bundled search file has changed since."""

import json
import shutil

import pytest

import tuner
from qa import UserError
from tests.support import inline
from tests.support.commands import status
from tests.support.data import ROOT
from tuner import plans
from tuner.commands import resume_checks
from tuner.evidence.decision import decide
from tuner.history.events import Evaluated
from tuner.history.journal import Journal
from tuner.storage.folder import open_folder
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
        assert all(new.items() >= old.items() for new, old in zip(now[phase], then[phase], strict=True))
    assert tuner.load_results(folder.path).num_rows == EXPECTED[name]["evaluations"]


def test_given_the_same_scores_the_plan_takes_the_steps_that_the_release_took():
    state, then = Journal(open_folder(FIXTURES / "unfinished")).state, EXPECTED["unfinished"]["resumed"]
    while state.unfinished or (step := plans.next_step(state)):
        if not state.unfinished:
            state.apply(step)
        [trial] = state.unfinished.values()
        stop = next(stop for stop in state.stops_of(trial) if stop not in trial.results)
        result = {"questions": state.spec.questions_at(stop), "metrics": then[trial.id]["results"][str(stop)]}
        state.apply(Evaluated(trial=trial.id, stop=stop, examples=stop, threshold=0, accumulation=1, **result))
    assert [(trial.point, trial.config.seed, trial.target) for trial in state.trials] == [
        (trial["point"], trial["seed"], trial["target"]) for trial in then
    ]
    assert [trial.proposed_by for trial in state.trials[:4]] == ["reference"] + ["spread"] * 3


def test_an_unfinished_search_resumes_under_its_own_rule(copy):
    folder = copy("unfinished")
    before = Journal(folder).state
    resume_checks.refuse_changed_inputs(before.record)
    with pytest.raises(UserError, match="earlier rule"):
        resume_checks.requested(before, {"race": 3})
    state = inline.finish(folder)
    assert [len(state.reached[rung]) for rung in state.spec.rungs] == [1 + 6, 1 + 2, 1 + 1]
    assert ({trial.config.seed for trial in state.all_trials}, state.race, state.ended) == ({0}, [], "finished")


def test_a_confirmed_search_keeps_its_comparison_and_can_be_given_more_seeds(copy):
    folder = copy("confirmed")
    stored = folder.read("tables/held_out.csv").decode().splitlines()
    findings = write_report(folder, Journal(folder).state, live=False)
    assert [each.trial.name for each in findings.comparison.ranked] == [row.split(",")[0] for row in stored[1:]]
    assert findings.confirmed
    assert {len(runs) for runs in inline.confirm(folder, 3).repeats.values()} == {3}


def test_a_grid_takes_another_seed_and_stores_its_best_mean(copy):
    folder = copy("grid")
    state = inline.finish(folder, seeds=3)
    assert [trial.config.seed for trial in state.reached[state.spec.budget]] == [0, 0, 1, 1, 2, 2]
    assert inline.store_models(folder, state) is None
    assert json.loads(folder.read("best/run.json"))["trial"] == decide(state).trial.id
