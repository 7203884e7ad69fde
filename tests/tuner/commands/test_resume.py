"""Signals, kills and failing trials, mostly under real Ray."""

import os
import shutil
import signal
import sqlite3
import sys
from contextlib import closing

import pytest

from tests.support import inline
from tests.support.commands import Shell, assert_refused, call, outcomes, status, wait_for
from tests.support.rayless import replace_ray
from tests.support.searches import TRIVIAL, write_search
from tests.support.tracking import assert_mirrored
from tuner import cli
from tuner.storage.folder import open_folder

FAILING = inline.SEARCH | {"model.behaviour": "raise", "trials": 3, "max_concurrent": 1}


def search_command(shell, corpus, document):
    write_search(shell.folder / "search.yaml", document)
    return "-m", "tuner.search", "search.yaml", "--data", corpus.folder, "--output", "my run"


@pytest.mark.slow
def test_after_ctrl_c_sigkill_sigterm_and_a_move_it_equals_an_undisturbed_search(shell, store, corpus, tmp_path):
    document = inline.SEARCH | {"budget": 576, "max_concurrent": 1, "checkpoint_seconds": 0.3}
    folder, resume = shell.folder / "my run", ("-m", "tuner", "resume")

    def after_steps(count, *command):
        before, process = len(shell.steps()), shell.start(*command)
        wait_for(lambda: process.poll() is not None or len(shell.steps()) >= before + count)
        return process

    process = after_steps(3, *search_command(shell, corpus, document | {"model.pause": 0.25}))
    (shell.control / "hold").touch()  # however long the next command takes
    assert status(folder)["state"] == "running"
    assert "another driver" in shell.run(*resume, "my run", code=2).err
    (shell.control / "hold").unlink()
    os.killpg(process.pid, signal.SIGINT)
    assert "python -m tuner resume 'my run'" in shell.finish(process, 130).out
    assert shell.processes() == []
    assert status(folder)["state"] == "interrupted"
    assert sum(trial["examples"] for trial in status(folder)["trials"]) == sum(count for _, count, _ in shell.steps())

    process = after_steps(5, *resume, "my run")
    process.kill()
    wait_for(lambda: not shell.processes(), 40)
    assert status(folder)["state"] == "interrupted"
    assert "running" not in outcomes(folder)

    folder = folder.rename(shell.folder / "moved")
    process = after_steps(3, *resume, "moved")
    process.terminate()
    shell.finish(process, 143)
    assert shell.processes() == []
    assert len(status(folder)["trials"]) < 6  # so far, a search of seven would have done the same
    (shell.control / "hurry").touch()
    shell.run(*resume, "moved", "--trials", 7)

    undisturbed = inline.create(tmp_path / "undisturbed", corpus, document)
    inline.run(undisturbed, trials=7)
    assert inline.fingerprint(open_folder(folder)) == inline.fingerprint(undisturbed)
    assert_mirrored(store, folder)


@pytest.fixture(scope="module")
def pair(offline, blank_store, corpus, tmp_path_factory):
    """Two searches at once, on one node and one store, which is locked while they train. Each has failing trials."""
    shell = Shell(tmp_path_factory.mktemp("pair"))
    shell.store = shutil.copy(blank_store, shell.folder / "mlflow.db")
    behaviours = ["hang", "raise", "die", "diverge", "never_fits", "learn"]
    mixed = {"model": TRIVIAL, "plan": "grid", "budget": 64, "model.size": 1, "space": {"model.behaviour": behaviours}}
    documents = {"mixed": mixed | {"hang_seconds": 15, "tune": "none"}, "failing": FAILING}
    with closing(sqlite3.connect(shell.store)) as database:
        database.execute("BEGIN EXCLUSIVE")
        processes = []
        for name, document in documents.items():
            (shell.control / name).mkdir()
            file = write_search(shell.control / name / "search.yaml", document)
            processes.append(shell.start("-m", "tuner.search", file, "--data", corpus.folder, "--output", name))
        wait_for(lambda: [status(shell.folder / name)["state"] for name in documents] == ["finished", "failed"], 400)
    shell.results = [shell.finish(process, code) for process, code in zip(processes, (0, 1), strict=True)]
    yield shell
    shell.close()


@pytest.mark.slow
def test_one_failing_trial_never_ends_the_search(pair):
    trials = status(pair.folder / "mixed")["trials"]
    assert [trial["outcome"] for trial in trials] == ["failed"] * 3 + ["diverged", "out_of_memory", "completed"]
    assert [trial["message"][:12] for trial in trials[:3]] == ["It hung: no ", "ValueError: ", "Its worker d"]
    assert len({pid for label, _, pid in pair.steps() if label.endswith("die")}) == 3
    _, children = assert_mirrored(pair.store, pair.folder / "mixed")
    assert [run["status"] for run in children] == ["FAILED"] * 5 + ["FINISHED"]


@pytest.mark.slow
def test_two_searches_share_an_experiment_in_a_store_that_was_locked(pair):
    for name in ("mixed", "failing"):
        assert_mirrored(pair.store, pair.folder / name)
    with closing(sqlite3.connect(pair.store)) as database:
        locations = database.execute("SELECT artifact_location FROM experiments WHERE name = 'search'").fetchall()
    assert locations == [(str(pair.folder / "mlartifacts"),)]


@pytest.mark.slow
def test_all_trials_failing_exits_1_and_they_can_be_retried(pair, corpus, tmp_path):
    folder, result = pair.folder / "failing", pair.results[1]
    assert "No trial finished" in result.err
    assert "--retry-failed" in result.out
    assert len({pid for label, _, pid in pair.steps() if not label.startswith("1-")}) == 1  # one worker served all
    (pair.control / "mended").touch()
    pair.run("-m", "tuner", "resume", "failing", "--retry-failed")
    assert sorted(outcomes(folder)) == ["completed", "stopped", "stopped"]
    assert_mirrored(pair.store, folder)

    alone = inline.create(tmp_path, corpus, FAILING | {"model.behaviour": "learn"})
    inline.run(alone)
    assert inline.fingerprint(open_folder(folder)) == inline.fingerprint(alone)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Ray watches memory only on Linux")
def test_a_trial_that_ray_kills_for_host_memory_is_out_of_memory(shell, store, corpus):
    document = inline.SEARCH | {"trials": 1, "model.pause": 5}
    limits = {"RAY_memory_usage_threshold": "0.01", "RAY_min_memory_free_bytes": "-1"}
    limits["RAY_memory_monitor_refresh_ms"] = "5000"  # so that the node's own short check gets through
    shell.run(*search_command(shell, corpus, document), code=1, **limits)
    assert outcomes(shell.folder / "my run") == ["out_of_memory"]


def test_a_model_of_the_wrong_shape_is_refused_before_any_trial(corpus, tmp_path, monkeypatch, capsys):
    replace_ray(monkeypatch, tmp_path)
    monkeypatch.chdir(tmp_path)
    document = {"model": "tests.support.models:transposed", "plan": "grid", "budget": 8, "references": {"one": {}}}
    command = "search", write_search(tmp_path / "search.yaml", document), "--data", corpus.folder, "--output", "run"
    assert_refused(call(cli.main, command, capsys), "returned `start` of shape")
    assert not (tmp_path / "run").exists()
