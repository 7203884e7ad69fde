"""`tuner compare`."""

import re
import shutil

import pytest

from qa.config.schema import CorpusConfig
from qa.data.prepare import prepare
from qa.scoring import metrics
from tests.support import inline, learnable, made_up
from tests.support.commands import assert_refused, call
from tests.support.data import ROOT
from tuner import cli
from tuner.evidence.across import Search, differences
from tuner.evidence.decision import decide
from tuner.history.journal import Journal
from tuner.storage.folder import open_folder

GRID = {"model": inline.TRIVIAL, "plan": "grid", "budget": 64, "seeds": 2, "space": {"model.size": [2, 3]}}


def finished(path, corpus, **changes):
    folder = inline.create(path, corpus, GRID | changes)
    return Search(folder, inline.finish(folder))


@pytest.fixture(scope="module")
def short(corpus, tmp_path_factory):
    return finished(tmp_path_factory.mktemp("searches") / "short", corpus)


def test_the_difference_is_that_of_the_searches_own_scores_on_the_questions_that_both_have(tmp_path):
    corpus = prepare(learnable.inputs(tmp_path)[1], "none", CorpusConfig())[0]  # on which scores leave the floor
    # The trivial model gives equal words equal scores, so rounding would choose its answers.
    reader = {"preset": "bidaf_fast", "model": "bidaf", "space": {"model.width": [2, 3]}, "time_alone": "none"}
    short = finished(tmp_path / "short", corpus, **reader)
    longer = finished(tmp_path / "longer", corpus, **reader, budget=128)
    [found] = differences(short, longer)
    assert found.scores == pytest.approx([decide(each.state).choice.f1.mean for each in (short, longer)])
    assert found.change.low < found.change.mean == found.scores[1] - found.scores[0] < found.change.high
    assert differences(longer, short)[0].change.mean == -found.change.mean

    whole = finished(tmp_path / "whole", corpus, **reader, held_out=0, seeds=1)
    [found] = differences(short, whole)
    assert (found.questions, found.over_seeds) == (short.state.record.questions["selection"].count, False)
    same_run = short.state.trials[decide(whole.state).trial.id]
    assert found.scores[1] == pytest.approx(same_run.latest.metrics[metrics.FITTED_F1])


def test_searches_on_other_questions_share_the_chart_and_are_not_paired(short, corpus, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made_up.search(tmp_path / "sizes", corpus)
    old = open_folder(shutil.copytree(ROOT / "tests/fixtures/v1/confirmed", "old"))
    out = call(cli.main, ["compare", short.folder, "sizes", "old"], capsys).out
    assert re.search(r"The first-ranked model of sizes, bidaf .* on the same \d+ questions \(.* 95% interval", out)
    assert "The best searched model of sizes" in out
    assert f"old and {short.folder} were scored on different questions" in out
    assert decide(Journal(old).state).trial.label in out
    assert (tmp_path / "comparison.html").is_file()


def test_what_cannot_be_compared_is_refused(short, corpus, tmp_path, capsys):
    empty = inline.create(tmp_path / "empty", corpus, GRID)
    for arguments, message in [
        ([short.folder], "two or more"),
        ([short.folder, f"{short.folder}/"], "two or more"),
        ([short.folder, empty], "has finished"),
        ([short.folder, tmp_path], "is not a search"),
        ([short.folder, empty, "--output", tmp_path / "data.csv"], "ends in .html"),
    ]:
        assert_refused(call(cli.main, ["compare", *arguments], capsys), message)
