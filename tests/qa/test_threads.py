import os

import psutil
import pytest
import torch

from qa.system import device


@pytest.mark.parametrize(
    ("busy", "asked", "threads"),
    [
        ([3, 0, 0, 8, 0], None, 3),  # no more than torch would take
        ([100, 0, 100, 2, 0], None, 2),
        ([50, 50, 100, 100, 0], None, 1),  # one job that moves between two cores
        ([100, 100, 100, 100, 0], None, 1),
        ([100, 100, 100, 100, 0], 4, 4),
    ],
)
def test_by_default_only_idle_cores_get_a_thread(busy, asked, threads, monkeypatch):
    """The last core is not this process's to use."""
    chosen = []
    monkeypatch.setattr(psutil, "cpu_percent", lambda interval, percpu: busy)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: {0, 1, 2, 3}, raising=False)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    monkeypatch.setattr(torch, "set_num_threads", chosen.append)
    monkeypatch.setattr(device, "_GLIBC", False)
    device.dedicate_process(asked)
    assert chosen == [threads]
