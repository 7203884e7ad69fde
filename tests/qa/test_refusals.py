"""Faults that must end in a quick, plain failure: a model that misbehaves, and input that is far too large."""

import gzip
import sys
import tracemalloc
from types import SimpleNamespace

import psutil
import pytest

from qa import UserError
from qa.config.resolve import resolve
from qa.config.sizes import weights_of
from qa.data.readers import read_examples
from qa.data.vocabulary import Inputs
from qa.models.factory import build_model
from qa.system import limits
from tests.support.commands import assert_refused
from tests.support.faulty import FAULTS, FAULTY


@pytest.mark.parametrize(("fault", "message"), FAULTS.items())
def test_a_model_that_exits_or_changes_shape_fails_its_run(fault, message, qa_command, corpus, tmp_path):
    settings = ["--set", f"model={FAULTY}", "--set", f"model.fault={fault}", "--set", "budget=256"]
    result = qa_command("train", "bidaf", "--data", corpus.folder, "--output", tmp_path / "model", *settings)
    assert result.code == 1
    assert message in result.err
    assert not (tmp_path / "model/model.json").exists()


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("def build(inputs):\n    exit()\n", "`exit()` on line 2"),
        ("import argparse\n\nargparse.ArgumentParser().parse_args(['-x'])\n", "parse_args(['-x'])` on line 3"),
    ],
)
def test_an_exit_on_import_or_in_the_factory_shows_the_users_line(
    source, line, qa_command, corpus, tmp_path, monkeypatch
):
    name = f"exiting_{len(source)}"
    (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "stdin", None)  # `exit()` closes it
    result = qa_command(
        "train", "bidaf", "--data", corpus.folder, "--output", tmp_path / "m", "--set", f"model={name}:build"
    )
    assert result.code == 2
    assert f"{line} of {tmp_path / name}.py" in result.err


@pytest.mark.parametrize(
    ("preset", "settings", "message"),
    [
        ("qanet_fast", ["model.width=1000000"], "model.width is 1,000,000, over the limit"),
        ("qanet_fast", ["model.blocks=10000"], "model.blocks is 10,000"),
        ("qanet_fast", ["model.kernel_size=1000001"], "model.kernel_size is 1,000,001"),
        ("bidaf", ["model.layers=10000"], "model.layers is 10,000"),
        ("bidaf", ["max_context=10000000000"], "max_context is 10,000,000,000"),
        ("qanet_fast", ["model.width=8192", "model.blocks=200"], "model.width 8,192, model.blocks 200"),
        ("bidaf", ["model.width=4096"], "and this machine has 8 GB"),
    ],
)
def test_a_model_too_large_is_refused_before_the_data_is_read(preset, settings, message, qa_command, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=8 * 2**30))
    flags = [word for each in settings for word in ("--set", each)]
    assert_refused(qa_command("train", preset, "--data", "absent", "--output", "absent", *flags), message)


@pytest.mark.parametrize(
    "settings",
    [{"preset": "bidaf_fast"}, {"preset": "bidaf"}, {}, {"model.separable": False}, {"model.share_blocks": True}],
)
def test_the_estimate_of_a_models_weights_is_a_fair_lower_bound(settings):
    model = resolve(settings).model
    weights = sum(each.numel() for each in build_model(model, Inputs(10, 4)).parameters())
    assert weights / 4 < weights_of(model) <= weights


def test_a_gzip_file_over_the_limit_is_refused_without_being_held(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 32 * 2**20)
    (tmp_path / "a.json.gz").write_bytes(33 * gzip.compress(b" " * 2**20))
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match="over the limit"):
            read_examples(tmp_path / "a.json.gz")
        assert tracemalloc.get_traced_memory()[1] < 2 * 2**20
    finally:
        tracemalloc.stop()


def test_a_repeated_input_is_never_dropped_in_silence(qa_command):
    ask = ["predict", "model", "--context", "A", "--question", "Why?"]
    assert_refused(qa_command(*ask, "--question=Who?"), "--question may be given only once")
    assert "--data is given 2 times" in qa_command("prepare", "--data", "a.csv", "--data=b.csv").err
