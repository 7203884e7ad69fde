"""The life of a search's MPS daemons, with a stand-in for NVIDIA's program, and the choice to keep them."""

import os
import subprocess
import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from tests.support import fake_mps, inline
from tests.support.commands import wait_for
from tests.support.data import ROOT
from tests.support.searches import card_of, spec_of
from tuner.commands import hardware
from tuner.execution import mps
from tuner.execution.mps_keeper import PIPES
from tuner.scheduling.packing import Node

TURNS, AT_ONCE = {1: 100, 2: 105, 4: 105, 8: 105}, {1: 98, 2: 180, 4: 290, 8: 300}
DRIVER = """
import pathlib, sys, types
from tuner.execution.mps import Daemons
daemons = Daemons(pathlib.Path(sys.argv[1]))
daemons.start({"card": types.SimpleNamespace(uuid="GPU-0")})
print(flush=True)
input()
"""
UNDER_RAY = """
import os, types
from tuner.execution.connection import connected, surroundings
with surroundings(None), connected(None, []) as cluster:
    import ray
    from tuner.execution.inspection import take_place
    place = cluster.members()[0].place("5")
    cluster.mps.start({place: types.SimpleNamespace(uuid="GPU-five")})

    @ray.remote(num_gpus=0.5)
    class Worker:
        def place(self, mps):
            return take_place(True, mps), {name: os.environ[name] for name in mps[place]}

    worker = Worker.remote()
    for attempt in range(2):
        assert ray.get(worker.place.remote(cluster.mps.variables)) == (place, cluster.mps.variables[place])
"""


@pytest.fixture
def daemons(tmp_path, monkeypatch):
    monkeypatch.delenv(PIPES, raising=False)
    for name, value in fake_mps.install(tmp_path).items():
        monkeypatch.setenv(name, value)
    own = mps.Daemons(tmp_path)
    yield own
    own.stop()


def running(folder):
    """Each daemon's card, with itself and its server."""
    found = [file.read_text().split() for file in folder.glob("qa-mps-*/control")]
    return {card: [psutil.Process(int(pid)) for pid in pids] for card, *pids in found}


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_each_card_has_a_private_daemon_that_is_asked_to_quit(daemons, tmp_path):
    daemons.start({f"node/gpu{number}": card_of(number=number) for number in (4, 7)})
    started = running(tmp_path)
    assert sorted(started) == ["GPU-4", "GPU-7"]
    for_worker = daemons.variables["node/gpu7"]
    assert for_worker["CUDA_VISIBLE_DEVICES"] == Path(for_worker[PIPES], "control").read_text().split()[0] == "GPU-7"
    assert Path(for_worker[PIPES]).stat().st_mode & 0o077 == 0
    assert PIPES not in os.environ
    daemons.stop()
    assert all(has_ended(process) for processes in started.values() for process in processes)
    assert sorted(path.name for path in tmp_path.glob("q*")) == ["quit-GPU-4", "quit-GPU-7"]


@pytest.mark.parametrize("mood", ["willing", pytest.param("stubborn", marks=pytest.mark.slow)])
def test_a_killed_driver_leaves_no_daemon(mood, daemons, tmp_path, monkeypatch):
    monkeypatch.setenv("FAKE_MPS", mood)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", DRIVER, tmp_path], cwd=ROOT, start_new_session=True, **pipes
    ) as driver:
        driver.stdout.readline()
        started = running(tmp_path)["GPU-0"]
        os.killpg(driver.pid, 9)
    wait_for(lambda: all(map(has_ended, started)) and not list(tmp_path.glob("qa-mps-*")), 60)
    assert (tmp_path / "quit-GPU-0").exists() == (mood == "willing")


@pytest.mark.slow
def test_a_worker_joins_the_daemon_of_its_own_card_which_ends_after_ray(shell, tmp_path):
    cards = {"RAY_OVERRIDE_RESOURCES": '{"GPU": 1}', "CUDA_VISIBLE_DEVICES": "5"}
    shell.run("-c", UNDER_RAY, **cards, **fake_mps.install(tmp_path))
    assert (tmp_path / "quit-GPU-five").exists()
    wait_for(lambda: not shell.processes(), 60)


def test_none_starts_where_mps_is_missing_running_or_set_up_by_the_user(daemons, tmp_path, monkeypatch):
    assert mps.may_start()
    for name in (PIPES, "PATH"):
        with monkeypatch.context() as patch:
            patch.setenv(name, str(tmp_path / "empty"))
            assert not mps.may_start()
    (tmp_path / "control").touch()
    assert not mps.may_start()


@pytest.mark.parametrize(
    ("under_mps", "options", "local", "share", "is_kept"),
    [
        (AT_ONCE, {}, True, 0.25, True),
        (TURNS | {2: 108}, {}, True, 1.0, False),
        (None, {}, True, 1.0, False),
        (AT_ONCE, {}, False, 1.0, False),
        (AT_ONCE, {"gpus_per_trial": 0.5}, True, 0.0, True),
    ],
)
def test_mps_is_kept_only_if_the_card_gets_more_done(under_mps, options, local, share, is_kept, daemons, monkeypatch):
    monkeypatch.setenv("FAKE_MPS", "willing" if under_mps else "broken")

    def crew(size, *others):
        speeds = [each for each in (under_mps if daemons.variables else TURNS).items() if each[0] <= size]
        return nullcontext(SimpleNamespace(speeds=lambda *arguments: speeds))

    one_card = {"nodes": lambda: [Node(8, 1, 64)], "cards": {"card": card_of()}, "shared_speeds": None}
    cluster, said = SimpleNamespace(local=local, mps=daemons, crew=crew, **one_card), []
    assert hardware.paying_share(spec_of(inline.SEARCH, "gpu", options), None, 32, cluster, said.append) == share
    assert (bool(daemons.keepers), bool(daemons.variables), "keeps MPS" in said[-1]) == (is_kept,) * 3
    assert any("did not start a daemon" in line for line in said) == (under_mps is None)
