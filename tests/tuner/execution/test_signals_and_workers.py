"""Odd paths, signals to many processes at once, and workers that are spoiled or cannot start, under real Ray."""

import os
import platform
import signal
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.commands import outcomes, status, wait_for
from tests.support.searches import TRIVIAL, write_search
from tests.support.servers import free_ports, kill_tree, ray_nodes
from tuner.history.journal import Journal
from tuner.storage.folder import open_folder

ENDLESS = {"model": TRIVIAL, "plan": "grid", "budget": 10**6, "model.pause": 0.1, "references": {"one": {}}}
ENDLESS |= {"tune": "none"}


def command(shell, corpus, document):
    """Its tracking server is not there, which saves the time that a store takes."""
    write_search(shell.folder / "search.yaml", document)
    tracking = "--tracking-uri", f"http://127.0.0.1:{free_ports(1)[0]}"
    return "search", "search.yaml", "--data", corpus.folder, "--vectors", "none", "--output", "run", *tracking


def python_in(folder):
    folder.parent.mkdir(exist_ok=True)
    folder.symlink_to(sys.prefix)
    return folder / Path(sys.executable).relative_to(sys.prefix)


def trains(shell, process):
    before = len(shell.steps())
    wait_for(lambda: process.poll() is not None or len(shell.steps()) > before + 2)
    assert process.poll() is None, process.log.with_suffix(".err").read_text()


def assert_ended_in_order(shell, process, code):
    result = shell.finish(process, code)
    assert Journal(open_folder(shell.folder / "run")).state.ended == "interrupted"
    assert not (shell.folder / "run/lease.json").exists()
    assert "The search is interrupted" in result.out
    return result


@pytest.mark.slow
def test_from_odd_paths_a_search_outlives_a_spoiled_worker_and_signals_to_all_its_processes(shell, corpus, tmp_path):
    references = {"spoiler": {"model.behaviour": "spoil"}, "sound": {}}
    search = "-m", "tuner", *command(shell, corpus, ENDLESS | {"references": references, "max_concurrent": 1})
    process = shell.start(*search, "--resume", program=python_in(tmp_path / "My Projects/$venv (1)"))
    trains(shell, process)
    wait_for(lambda: "cannot be used" in process.log.read_text())  # of MLflow, while it trains
    os.killpg(process.pid, signal.SIGHUP)  # as a closed terminal does
    assert_ended_in_order(shell, process, 129)
    assert outcomes(shell.folder / "run") == ["failed", "interrupted"]

    process = shell.start(*search, "--resume", program=python_in(tmp_path / "o'brien/venv"))
    trains(shell, process)
    for each in shell.processes():  # as Slurm does
        with suppress(psutil.Error):
            each.terminate()
    assert_ended_in_order(shell, process, 143)
    trained = sum(examples for label, examples, _ in shell.steps() if label.endswith("learn"))
    assert status(shell.folder / "run")["trials"][1]["examples"] == trained
    assert shell.processes() == []


@pytest.mark.slow
@pytest.mark.parametrize("signalled", [True, False])
def test_a_driver_whose_cluster_dies_still_records_its_ending(signalled, shell, corpus):
    with ray_nodes(shell, {"num_cpus": 1}) as cluster:
        process = shell.start("-m", "tuner", *command(shell, corpus, ENDLESS), "--address", cluster["address"])
        trains(shell, process)
        kill_tree(psutil.Process(*cluster["raylets"].values()).ppid())
    if signalled:
        process.terminate()
    result = assert_ended_in_order(shell, process, 143 if signalled else 1)
    assert signalled or "no longer answers" in result.err


def with_broken_workers(shell, code):
    """The variable that makes every Python process run `code` first."""
    (shell.control / "sitecustomize.py").write_text(f"import os, sys\nif 'default_worker' in sys.argv[0]:\n    {code}")
    return {"PYTHONPATH": os.pathsep.join([str(shell.control), shell.environment["PYTHONPATH"]])}


@pytest.mark.slow
def test_workers_that_cannot_start_end_the_search_with_the_cause(shell, corpus):
    broken = with_broken_workers(shell, "print('libfoo.so: no such file', file=sys.stderr); os._exit(1)")
    impatient = (
        "import tuner.cli, tuner.execution.environment as e, os; os.environ.update(e.ALWAYS | e.LOCAL_ONLY);"
        "import tuner.execution.inspection as i; late = i.Inspection.result;"
        "i.Inspection.result = lambda self: (self._last_complaint() and setattr(i, 'START_SECONDS', 0)) or late(self);"
        "tuner.cli.main()"
    )
    refusal = shell.run("-c", impatient, *command(shell, corpus, ENDLESS), code=2, **broken).err
    assert all(text in refusal for text in (platform.node(), "started no worker", "libfoo.so: no such file"))
    assert refusal.count("\n") == 1
    assert not (shell.folder / "run").exists()
    assert shell.processes() == []


@pytest.mark.exhaustive
def test_joining_a_cluster_whose_workers_cannot_start_ends_with_the_cause(shell, corpus):
    broken = with_broken_workers(shell, "print('libfoo.so: no such file', file=sys.stderr); os._exit(1)")
    with ray_nodes(shell, {"num_cpus": 1}, **broken) as cluster:
        temporary = psutil.Process(*cluster["raylets"].values()).environ()["RAY_TMPDIR"]
        search = "-m", "tuner", *command(shell, corpus, ENDLESS), "--address", cluster["address"]
        assert "libfoo.so: no such file" in shell.run(*search, code=-signal.SIGKILL, RAY_TMPDIR=temporary).err


@pytest.mark.slow
def test_workers_that_cannot_import_torch_end_the_search_and_fail_no_trial(shell, corpus):
    broken = with_broken_workers(shell, "sys.modules['torch'] = None")
    error = shell.run("-m", "tuner", *command(shell, corpus, ENDLESS), code=1, **broken).err
    assert "Workers cannot start: ModuleNotFoundError" in error
    assert outcomes(shell.folder / "run") == ["interrupted"]
