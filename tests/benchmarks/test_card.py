"""The command for a borrowed card, on the CPU and without the packages that such a machine lacks."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.data import ROOT

ABSENT = ("ray", "spacy", "mlflow", "optuna", "scipy", "typer", "rich")


@pytest.mark.exhaustive
def test_every_part_runs_on_what_was_packed(tmp_path):
    command = [sys.executable, "-m", "benchmarks.card", tmp_path / "packed"]
    subprocess.run([*command, "--pack", "--data", "practice", "--vectors", "none"], cwd=ROOT, check=True)
    for package in ABSENT:
        (tmp_path / f"{package}.py").write_text("raise ImportError('It is not installed.')")
    command += ["--preset", "qanet_cropped", "--set", "model.width=8", "--seconds", "1"]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | {"PYTHONPATH": str(tmp_path)}, stdout=subprocess.PIPE)
    parts = {part.pop("part"): part for part in map(json.loads, done.stdout.splitlines())}
    assert done.returncode == 0, parts
    assert parts["epoch"]["examples_timed"] and parts["epoch, compiled"]["examples_timed"]
    assert all(parts[f"{count} at once"]["examples_per_s"] > 0 for count in (1, 2, 4))
