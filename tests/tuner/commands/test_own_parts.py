"""A search over a part of the user's own, which lies in the working folder."""

import shlex
import shutil
import sys
from pathlib import Path

import pytest

import qa
import tuner
from examples import gated
from qa import UserError
from qa.config.resolve import load_config
from qa.config.settings import parse_assignments
from tests.support import rayless
from tests.support.commands import assert_refused, call
from tests.support.searches import spec_of
from tuner import cli
from tuner.commands.new_folder import own_models
from tuner.commands.request import load_spec, open_space
from tuner.history.journal import Journal
from tuner.storage.folder import open_folder
from tuner.views.reproduce import train_command

GATED, EXPANSION = "examples.gated:Gated", "model.feed_forward_expansion"
GRID = {"plan": "grid", "preset": "qanet_cropped", "model.width": 8, "budget": 32, "seeds": 1}


@pytest.fixture(autouse=True)
def without_ray(monkeypatch, tmp_path):
    rayless.replace_ray(monkeypatch, tmp_path)
    monkeypatch.setattr("tuner.worker.attempt.TIMING_SECONDS", 0.01)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


def test_a_parts_settings_are_searched_only_where_it_is_used():
    spec = spec_of(GRID | {"space": {EXPANSION: [1, 2], "model.feed_forward": [True, GATED]}})
    assert [point for _, point in spec.expand_grid()] == [
        {"model.feed_forward": True},
        *({"model.feed_forward": GATED, EXPANSION: each} for each in (1, 2)),
    ]
    assert own_models(spec) == [GATED]


def test_a_parts_settings_are_shared_and_tuned_only_where_it_is_used():
    references = {"references": {"plain": {}, "gated": {"model.feed_forward": GATED}, "bidaf": "bidaf_fast"}}
    spec = spec_of(GRID | references | {EXPANSION: 3})
    assert [spec.config(own).settings().get(EXPANSION) for own in spec.references.values()] == [None, 3, None]
    spec = spec_of(GRID | references | {"tune": {EXPANSION: [1, 2]}})
    assert [EXPANSION in spec.tuned_for(own) for own in spec.references.values()] == [False, True, False]


def test_a_wrong_part_is_refused_before_any_trial(corpus, tmp_path):
    space = {"space": {"model.attention": [True, "tests.support.parts:Pair"]}}
    with pytest.raises(UserError, match="returned tuple"):
        tuner.run_search(GRID | space, profile="cpu", data=corpus.folder, output="run")
    assert not (tmp_path / "run" / "search.json").exists()


def test_from_a_search_to_a_stored_model(corpus, tmp_path, capsys):
    source = shutil.copy(gated.__file__, tmp_path / "my_parts.py")
    document = GRID | {"model.feed_forward": "my_parts:Gated", "optimizer.lr": 0.01, "tune": {EXPANSION: [1, 2]}}
    document["references"] = {"mine": {"model.attention": "tests.support.parts:Linear"}}
    tuner.run_search(document, profile="cpu", data=corpus.folder, output="run")
    qa.load_model("run/best", allow_import=["my_parts", "tests.support.parts"])
    state = Journal(folder := open_folder("run")).state
    assert {trial.config.settings()[EXPANSION] for trial in state.tuning} >= {1, 2}
    findings = type("Findings", (), {"state": state, "folder": folder, "confirmed": None})
    words = shlex.split(train_command(findings, state.trials[-1]))
    again = load_config(words[4], parse_assignments(word for word in words if "=" in word))
    assert again.model == state.trials[-1].config.model

    source.write_text(source.read_text() + "# changed\n")
    del sys.modules["my_parts"]
    qa.config.custom.arguments_config.cache_clear()
    for command in ("status", "report"):
        assert call(cli.main, [command, "run"], capsys).code == 0
    assert "my_parts" not in sys.modules
    assert_refused(call(cli.main, ["resume", "run", "--set", "seeds=2"], capsys), "my_parts:Gated has changed")
    del sys.modules["my_parts"]


@pytest.mark.parametrize("profile", ["smoke", "cpu"])
def test_the_examples_search_tunes_the_rate_of_both_sides(profile):
    spec = load_spec(open_space(Path(gated.__file__).with_suffix(".yaml")), profile, {})
    assert [spec.tuned_for(own) for own in spec.references.values()] == [["optimizer.lr"]] * 2
    assert own_models(spec) == [GATED]
