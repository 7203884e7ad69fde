"""What the views say of the questions that the lower rungs score."""

import pytest

from tests.support import made_up
from tuner.evidence.findings import Findings
from tuner.history.journal import Journal
from tuner.storage.folder import open_folder
from tuner.views import trial_tables
from tuner.views.report.page import write_report
from tuner.views.tracking import board


@pytest.mark.parametrize(("dev_sample", "is_mentioned"), [(20, True), (100_000, False)])
def test_a_sample_is_mentioned_only_if_it_has_fewer_questions(corpus, tmp_path, dev_sample, is_mentioned):
    made_up.search(tmp_path / "a", corpus, made_up.SIZES | {"dev_sample": dev_sample, "tune": None})
    state = Journal(folder := open_folder(tmp_path / "a")).state
    write_report(Findings(folder, state))
    assert ("on a sample of" in " ".join(trial_tables.legend(state))) == is_mentioned
    assert (b"scored on a sample of" in folder.read("report.html")) == is_mentioned
    assert ("on fewer questions" in str(board._curves(state))) == is_mentioned
