"""The surroundings that Ray needs to keep quiet, stay on loopback and leave nothing behind. Imports no Ray."""

import os
import shutil
import socket
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from qa.system.errors import UserError

ALWAYS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_DISABLE_DOCKER_CPU_WARNING": "1",
    "RAY_ENABLE_AUTO_CONNECT": "0",  # a late call, after a search has left Ray, must not start another cluster
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",  # the journal is the state; Tune's own snapshots are never read
    "TUNE_MAX_PENDING_TRIALS_PG": "10000",  # the dispatcher limits them; Tune's default of one fills slots slowly
    "TUNE_FUNCTION_THREAD_TIMEOUT_S": "30",
}
LOCAL_ONLY = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # listen on loopback, not on the machine's address
    "RAY_worker_niceness": "0",  # at Ray's 15, any other busy program all but stops the trials
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would copy the working folder and install it afresh
}
JOB_CONFIG = "RAY_JOB_CONFIG_JSON_ENV_VAR"  # set under `ray job submit`
JOB_STOP_WAIT = "RAY_JOB_STOP_WAIT_TIME_S"  # from SIGTERM to SIGKILL under `ray job stop`; Ray's default is 3

_PREFIX = "qa-tuner-"
_LONGEST_ROOT = 22  # Ray puts sockets under it, and a socket's path has at most 107 bytes


@contextmanager
def variables(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder, locked while in use, so that one left by a killed driver can be told and swept."""
    root = os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()
    root = root if len(os.fsencode(root)) <= _LONGEST_ROOT else "/tmp"
    for marker in Path(root).glob(f"{_PREFIX}*/in-use"):
        with suppress(OSError):  # the lock's Timeout is one
            if marker.stat().st_uid == os.getuid():
                with FileLock(marker.with_name("lock"), blocking=False):
                    shutil.rmtree(marker.parent)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=root))
    with FileLock(folder / "lock"):
        try:
            (folder / "in-use").touch()
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def allotted_cpus() -> int | None:
    """What Slurm or the affinity mask allows; None leaves it to Ray, which sees a container's quota."""
    limits = [int(os.environ[name]) for name in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE") if os.environ.get(name)]
    if hasattr(os, "sched_getaffinity") and (len(os.sched_getaffinity(0)) != os.cpu_count() or limits):
        limits.append(len(os.sched_getaffinity(0)))
    return min(limits, default=None)


def allotted_memory() -> int | None:
    """In bytes, under Slurm; None leaves it to Ray, which sees a container's limit."""
    counts = {"NODE": 1, "GPU": allotted_gpus(), "CPU": allotted_cpus() or 1}
    megabytes = (int(os.environ.get(f"SLURM_MEM_PER_{unit}") or 0) * count for unit, count in counts.items())
    return next((each * 2**20 for each in megabytes if each), None)


def allotted_gpus() -> int:
    """How many Slurm has given this job on this node."""
    return int(os.environ.get("SLURM_GPUS_ON_NODE") or 0)


def cluster_address(given: str | None) -> str | None:
    """`--address`, else what `ray job submit` sets; None means a local cluster. Ray itself would retry for minutes."""
    address = given or os.environ.get("RAY_ADDRESS") or "local"
    if address in ("local", "auto"):
        return None if address == "local" else address
    host, _, port = address.rpartition(":")
    if "/" in address or "@" in address or not port.isdigit() or int(port) > 65535:
        raise UserError("--address takes the head's HOST:PORT, or auto. From outside the cluster, use ray job submit.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except OSError as error:
        raise UserError(f"No Ray cluster answers at {address}: {error.strerror or error}.") from error
    return address
