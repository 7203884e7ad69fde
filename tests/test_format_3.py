"""A tuned search of format version 3 opens whole, and can go on."""

import json
import shutil

import pytest

from tests.support import inline
from tests.support.commands import status
from tests.support.data import ROOT
from tests.support.stored import assert_holds
from tuner.history.journal import Journal
from tuner.storage.folder import open_folder

FIXTURES = ROOT / "tests/fixtures/format3"


@pytest.fixture
def folder(tmp_path):
    return open_folder(shutil.copytree(FIXTURES / "tuned", tmp_path / "tuned"))


def test_it_opens_whole(folder):
    assert_holds(status(folder.path), json.loads((FIXTURES / "expected.json").read_text()))
    state = Journal(folder).state
    assert (state.record.format_version, state.effects_tested, state.looks, len(state.fresh)) == (3, 1, 1, 4)


def test_another_seed_runs_at_the_stored_tuned_values(folder):
    before, after = Journal(folder).state, inline.finish(folder, seeds=3)
    assert (after.ended, len(after.tuning)) == ("finished", len(before.tuning))
    assert [trial.config.optimizer.lr for trial in after.trials[len(before.trials) :]] == [0.142, 0.062]
