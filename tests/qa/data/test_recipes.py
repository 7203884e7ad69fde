"""What began on a corpus of an earlier recipe keeps its sides, and nothing new begins on such a corpus."""

import shutil
from pathlib import Path

import pytest

from qa.config.model_info import read_model_info
from qa.config.schema import CorpusConfig
from qa.data.partition import folds_of, read_part
from qa.data.prepare import prepare

STORED = Path(__file__).parents[2] / "fixtures/v2/search/corpus"
ROWS = [f"T{number // 2},Mill {number} sold rope.,What?,rope\n" for number in [*range(14), 0]]
# As release 76016f7 prepared those rows, without folds and with three.
SPLIT, DEV = "d9161a837aedd759b150", ["row-13", "row-14"]
FOLDED, FOLDS = "f3924c7fb6149a82d9ab", [0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 1, 1, 0, 0, 0]


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("QA_CACHE", str(tmp_path))
    (tmp_path / "mills.csv").write_bytes("".join(["title,context,question,answer\n", *ROWS]).encode())
    return tmp_path / "mills.csv"


def test_a_run_goes_on_with_its_cached_corpus_and_a_new_one_does_not_use_that(file):
    cached = shutil.copytree(STORED, file.parent / "corpora" / SPLIT)
    corpus, notices = prepare(file, "none", CorpusConfig(), resuming=SPLIT)
    assert (corpus.folder, notices) == (cached, [])
    assert prepare(file, "none", CorpusConfig())[0].folder != cached


def test_without_the_cache_a_run_keeps_its_sides_and_is_told_that_its_corpus_is_new(file):
    corpus, [notice] = prepare(file, "none", CorpusConfig(), resuming=SPLIT)
    assert (corpus.info.fingerprint, corpus.dev.ids, len(corpus.train)) == (SPLIT, DEV, 13)
    assert "prepared anew" in notice
    assert prepare(file, "none", CorpusConfig())[0].dev.contexts != corpus.dev.contexts


def test_an_earlier_run_keeps_its_folds(file):
    assert folds_of(prepare(file, "none", CorpusConfig(folds=3), resuming=FOLDED)[0].dev, 3).tolist() == FOLDS


def test_an_earlier_model_is_scored_on_its_own_dev(file):
    assert [each.id for each in read_part(file, CorpusConfig(), "dev", earlier=True)] == DEV


def test_a_run_of_the_first_recipe_goes_on_with_answers_that_are_placed_anew(tmp_path):
    rows = "context,question,answer\nIn 2015 it had 5 arches.,How many?,5\nIn 2015 it had 5 arches.,What?,ARCHES\n"
    rows += "In 2015 it had 5 arches.,What else?,['arches' 'arches']\nNothing. CANNOTANSWER,Who?,CANNOTANSWER\n"
    (tmp_path / "data").mkdir()
    for name in ("train.csv", "dev.csv"):
        (tmp_path / "data" / name).write_bytes(rows.encode())
    first = "dd22672dd8313e8be2c4"  # as release 854cdd7 gave it
    corpus, [notice] = prepare(tmp_path / "data", "none", CorpusConfig(language="de"), resuming=first)
    assert (corpus.info.fingerprint, corpus.train.answer_first.tolist()) == (first, [4, 5, 5, -1])
    assert "prepared anew" in notice


def test_an_old_command_resumes_with_its_own_corpus_and_limit(qa_command, file, monkeypatch):
    command = ["train", "bidaf_fast", "--data", file, "--vectors", "none"]
    command += ["--output", file.parent / "model", "--set", "model.width=8"]
    with monkeypatch.context() as earlier:
        earlier.setattr("qa.data.prepare.RECIPE", 2)
        assert qa_command(*command, "--set", "max_answer=14").code == 0
    assert "is finished, and stays as it is" in qa_command(*command).out
    assert read_model_info(file.parent / "model").config.max_answer == 14
