"""Runs one MPS daemon, and ends it when its own input ends. So a driver that is killed outright leaves none behind.

A script, given the daemon's variables in its environment. It prints a line once the daemon answers.
"""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress

import psutil

PROGRAM = "nvidia-cuda-mps-control"
PIPES = "CUDA_MPS_PIPE_DIRECTORY"  # the folder through which a process finds its daemon
START_SECONDS, QUIT_SECONDS = 10.0, 3.0


def tell(command: str, seconds: float = START_SECONDS) -> bool:
    """Whether a daemon took the command."""
    with suppress(OSError, subprocess.TimeoutExpired):
        return not subprocess.run(
            [PROGRAM], input=f"{command}\n".encode(), capture_output=True, timeout=seconds
        ).returncode
    return False


def daemon_answers() -> bool:
    return tell("get_server_list")


def _keep(daemon: psutil.Popen) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not daemon_answers():
        if daemon.poll() is not None or time.monotonic() > deadline:
            return
        time.sleep(0.05)
    print("ready", flush=True)
    sys.stdin.read()


def _end(daemon: psutil.Popen) -> None:
    """`quit` waits for the daemon's servers, and those for their clients, so it may never be done."""
    started = [daemon]
    with suppress(psutil.Error):
        started += daemon.children(recursive=True)
    tell("quit", QUIT_SECONDS)
    for process in psutil.wait_procs(started, timeout=QUIT_SECONDS)[1]:
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    try:
        own = psutil.Popen([PROGRAM, "-f"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)  # in the foreground
        try:
            _keep(own)
        finally:
            _end(own)
    finally:
        shutil.rmtree(os.environ[PIPES], ignore_errors=True)
