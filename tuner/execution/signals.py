"""The signals that stop a search."""

import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_ECHO_SECONDS = 1.0  # `timeout` signals its command and then the whole group, so one request arrives twice

stranded = threading.Event()  # this process is still connected to a Ray cluster whose head has gone


@contextmanager
def on_stop_signal(handle: Callable[[int], None]) -> Iterator[None]:
    """Only the main thread can have handlers. Under nohup, a hang-up stays ignored."""
    last = -math.inf

    def handler(number: int, frame: FrameType | None) -> None:
        nonlocal last
        if time.monotonic() - last > _ECHO_SECONDS:
            last = time.monotonic()
            handle(number)

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handler) for number in numbers if main}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous or signal.SIG_DFL)


@contextmanager
def shielded_children() -> Iterator[None]:
    """Processes started inside, and theirs, never hear SIGTERM or SIGHUP: a blocked signal stays blocked across exec.

    A terminal, `timeout` and Slurm signal a whole group or job. Ray must outlast that while trials store checkpoints.
    """
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def leave(number: int) -> None:
    """Unwind, so that everything is cleaned up, and exit as a shell expects after this signal."""
    try:
        sys.stdout.flush()
    except OSError:  # the terminal is closed; were the flush at exit to fail too, Python would exit with 120
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


@contextmanager
def prompt_exit() -> Iterator[None]:
    """For a command. At a stranded exit, Ray would wait a minute for its head and then change the exit code."""
    try:
        yield
    except SystemExit as stopped:
        if stranded.is_set() and isinstance(stopped.code, int):
            os._exit(stopped.code)  # all output has been flushed line by line
        raise
