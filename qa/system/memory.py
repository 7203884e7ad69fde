"""This process's memory. It needs no torch."""

import re
import resource
import sys
from pathlib import Path


def peak_process_mb() -> float:
    if sys.platform == "linux" and (peak := re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())):
        return int(peak[1]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
