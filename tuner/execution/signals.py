"""The signals that stop a search."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def on_stop_signal(handle: Callable[[int], None]) -> Iterator[None]:
    """Only the main thread can have handlers. Under nohup, a hang-up stays ignored."""

    def handler(number: int, frame: FrameType | None) -> None:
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


def leave(number: int) -> None:
    """Unwind, so that everything is cleaned up, and exit as a shell expects after this signal."""
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)
