"""A run that began on a corpus of the first recipe goes on with that very corpus."""

import json
import shutil

from qa import presets
from qa.config import CorpusConfig
from qa.data import prepare as preparation
from qa.data.prepare import prepare
from qa.data.split import NO_ANSWER, NOT_FOUND

ROWS = """context,question,answer
In 2015 it had 5 arches.,How many?,5
In 2015 it had 5 arches.,What?,ARCHES
In 2015 it had 5 arches.,What else?,['arches' 'arches']
Nothing. CANNOTANSWER,Who?,CANNOTANSWER
"""
FIRST_FINGERPRINT = "dd22672dd8313e8be2c4"  # as release 0.1.0 gave it


def write_data(folder):
    folder.mkdir()
    for name in ("train.csv", "dev.csv"):
        (folder / name).write_bytes(ROWS.encode())
    return folder


def test_the_first_recipe_still_gives_its_fingerprint_its_spans_and_its_scoring(tmp_path):
    arguments = write_data(tmp_path / "data"), "none", CorpusConfig(language="de")
    old, new = prepare(*arguments, resuming=FIRST_FINGERPRINT)[0], prepare(*arguments, resuming="0")[0]
    assert old.info.fingerprint == FIRST_FINGERPRINT != new.info.fingerprint
    assert (old.train.answer_first.tolist(), old.train.scoring) == ([1, NOT_FOUND, NOT_FOUND, 2], "en")
    assert (new.train.answer_first.tolist(), new.train.scoring) == ([4, 5, 5, NO_ANSWER], "de")


def test_an_old_command_resumes_with_its_own_corpus_and_limit(qa_command, tmp_path, monkeypatch):
    monkeypatch.setenv("QA_CACHE", str(tmp_path / "cache"))
    command = ["train", "bidaf_fast", "--data", write_data(tmp_path / "data"), "--vectors", "none"]
    command += ["--output", tmp_path / "model", "--set", "model.width=8"]
    with monkeypatch.context() as earlier:
        earlier.setattr(preparation, "RECIPE", 1)
        earlier.setitem(presets.PRESETS["bidaf_fast"], "max_answer", 14)
        assert qa_command(*command).code == 0
    shutil.rmtree(tmp_path / "cache")
    assert "Resuming at 4 examples" in qa_command(*command).out
    manifest = json.loads((tmp_path / "model/model.json").read_text())
    assert (manifest["config"]["max_answer"], manifest["threshold"]) == (14, None)
