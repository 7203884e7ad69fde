"""Cleans up after a driver that was killed outright: Ray's agents would linger for a minute, and its files for good.

A script, given the scratch folder and the ids of the processes that the driver started. It acts when its input ends.
"""

import shutil
import sys
from contextlib import suppress

import psutil

if __name__ == "__main__":
    scratch, *ids = sys.argv[1:]
    processes = []  # psutil tells each from a later process with the same id
    for pid in ids:
        with suppress(psutil.Error):
            processes.append(psutil.Process(int(pid)))
    sys.stdin.read()
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(processes, timeout=2)
    shutil.rmtree(scratch, ignore_errors=True)
