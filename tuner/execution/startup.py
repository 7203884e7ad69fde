"""Starting a private Ray cluster or joining an existing one, and leaving nothing behind afterwards."""

import json
import logging
import os
import secrets
import shlex
import signal
import site
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
import ray
from ray._common.utils import get_default_ray_temp_dir
from ray._private import services

import qa
from qa.system.errors import UserError, summary_of
from tuner.execution import guardian, watchdog
from tuner.execution.cluster import LOG, Cluster
from tuner.execution.environment import JOB_CONFIG, allotted_cpus, allotted_memory, scratch_folder, variables
from tuner.execution.mps import Daemons
from tuner.execution.signals import leave, shielded_children, stranded

JOIN_SECONDS = 100.0
_TOKEN = secrets.token_hex(32)  # keeps other users out of a local cluster; Ray reads it once per process


@contextmanager
def open_cluster(address: str | None, code: Sequence[Path]) -> Iterator[Cluster]:
    """`code` is the user's own modules. Until the end, whatever this process prints goes to the cluster's log."""
    if ray.is_initialized():
        raise UserError("This process is already connected to Ray. Call ray.shutdown() first, and pass `address`.")
    modules = [Path(qa.__file__).parent, Path(__file__).parents[1], *code]
    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder())
        log = stack.enter_context((scratch / LOG).open("a", buffering=1, encoding="utf-8"))
        stack.enter_context(redirect_stdout(log))
        stack.enter_context(redirect_stderr(log))
        stack.enter_context(patch.object(logging.getLogger("ray"), "handlers", [logging.StreamHandler(log)]))
        others, cluster = psutil.Process().children(), None
        mps = Daemons(scratch.parent)
        stack.callback(mps.stop)  # after the workers, which a daemon would wait for
        stack.callback(lambda: _shut_down([*others, *(psutil.Process(each.pid) for each in mps.keepers)], cluster))
        try:
            _start(scratch, modules) if address is None else _join(address, modules)
        except SystemExit as stopped:  # Ray's own handler exits with the bare number of the signal
            if stopped.code == signal.SIGTERM:
                leave(signal.SIGTERM)
            raise
        cluster = Cluster(scratch, address is None, mps)
        watching = stack.enter_context(_start_guardian(scratch, _descendants(others)))
        stack.callback(watching.kill)
        yield cluster


def _start(scratch: Path, modules: Sequence[Path]) -> None:
    # Ray's head asks cloud metadata addresses where it is, unless it finds this file in its home.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}")
    paths = [*sys.path, *(str(module.parent) for module in modules)]
    inherited = {
        "HOME": str(scratch),
        "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or _TOKEN,
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONPATH": os.pathsep.join(dict.fromkeys(str(Path(path).resolve()) for path in paths)),
    }
    for_workers = {
        "py_executable": shlex.quote(sys.executable),  # Ray hands it to a shell
        "env_vars": {"HOME": str(Path.home())},  # the head's stand-in has no keys or caches
    }
    with variables(inherited), shielded_children(), _mended_commands():
        try:
            ray.init(
                "local",
                num_cpus=allotted_cpus(),
                include_dashboard=False,
                object_store_memory=100 * 2**20,  # nothing large passes through it
                runtime_env=for_workers,
                _memory=allotted_memory(),
                _temp_dir=str(scratch),
            )
        except Exception as error:  # Ray raises even the bare class here
            raise UserError(f"Ray could not start on this machine. {summary_of(error)}") from error


@contextmanager
def _mended_commands() -> Iterator[None]:
    """Two changes to how Ray starts its processes, for which it has no setting.

    It quotes commands by Windows' rules and splits them by POSIX's, which an apostrophe in a path defeats. And it
    starts idle workers, which Tune cannot use, and waits for them without end if they cannot start.
    """
    start = services.start_ray_process

    def without_idle_workers(command: list[str], *arguments: Any, **options: Any) -> Any:
        flag = "--num_prestart_python_workers="
        return start([f"{flag}0" if word.startswith(flag) else word for word in command], *arguments, **options)

    with (
        patch.object(subprocess, "list2cmdline", shlex.join),
        patch.object(services, "start_ray_process", without_idle_workers),
    ):
        yield


def _join(address: str, modules: Sequence[Path]) -> None:
    log = Path(get_default_ray_temp_dir(), "session_latest/logs/raylet.err")
    watch = [sys.executable, "-P", watchdog.__file__, str(JOIN_SECONDS), str(log)]
    try:
        with (
            subprocess.Popen(watch, stdin=subprocess.PIPE, stdout=sys.__stderr__, start_new_session=True),
            variables({"RAY_OVERRIDE_JOB_RUNTIME_ENV": "1"}),
        ):
            ray.init(address, runtime_env=shipped(modules))
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        reason = " ".join(str(error).split())
        if "Version mismatch" in reason:
            reason += ". Install the same Ray and Python here and on every node."
        raise UserError(f"Cannot join the Ray cluster at {address}: {reason[:600]}") from error


def shipped(modules: Sequence[Path]) -> dict[str, Any]:
    """The runtime environment that takes the code to each node, added to what `ray job submit` was given."""
    job = json.loads(os.environ.get(JOB_CONFIG, "{}")).get("runtime_env", {})
    added: dict[str, Any] = {"py_modules": [*map(str, modules), *job.get("py_modules", [])]}
    added["excludes"] = ["__pycache__", *job.get("excludes", [])]
    # Ray hands Python's path to a shell unquoted. A node that lacks this path uses the Python on its own PATH.
    if "py_executable" not in job and (quoted := shlex.quote(sys.executable)) != sys.executable:
        added["py_executable"] = f'"$(command -v {quoted} || command -v python3)"'
    return added


def _descendants(others: Sequence[psutil.Process]) -> list[psutil.Process]:
    """This process's children but for `others`, and theirs: the ones that Ray started."""
    found = [child for child in psutil.Process().children() if child not in others]
    for child in list(found):
        with suppress(psutil.Error):
            found += child.children(recursive=True)
    return found


def _start_guardian(scratch: Path, processes: Sequence[psutil.Process]) -> subprocess.Popen:
    command = [sys.executable, "-P", guardian.__file__, str(scratch), *(str(process.pid) for process in processes)]
    quiet = subprocess.DEVNULL
    with shielded_children():
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True)


def _shut_down(others: Sequence[psutil.Process], cluster: Cluster | None) -> None:
    """Busy workers would outlive Ray's own shutdown."""
    started = _descendants(others)
    if cluster is None or cluster.head_answers():
        with patch.object(services.ConsolePopen, "terminate", subprocess.Popen.kill):  # they are shielded from SIGTERM
            ray.shutdown()
    else:
        stranded.set()
    for process in started:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(started, timeout=2)
