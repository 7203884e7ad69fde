"""The time that an answer takes, and this process's memory. It needs no torch."""

import math
import re
import resource
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

FEWEST = 20  # questions, however long they take
STEADY_MS = 1000  # so long a pass needs no second


def answer_times(ask: Callable[[Any], object], asked: Iterable, passes: int, seconds: float = math.inf) -> list[float]:
    """The milliseconds of each question's fastest pass, until the questions or the `seconds` run out."""
    times, end = [], time.perf_counter() + seconds
    for question in asked:
        taken: list[float] = []
        while len(taken) < passes and min(taken, default=0) <= STEADY_MS:
            began = time.perf_counter()
            ask(question)
            taken.append(1000 * (time.perf_counter() - began))
        times.append(min(taken))
        if time.perf_counter() > end and len(times) >= FEWEST:
            break
    return times


def peak_process_mb() -> float:
    if sys.platform == "linux" and (peak := re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())):
        return int(peak[1]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
