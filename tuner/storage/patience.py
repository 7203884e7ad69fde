"""Trying again while storage has a fault that may pass."""

import errno
from collections.abc import Callable
from typing import TypeVar

from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_exponential

T = TypeVar("T")

_LASTING = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)  # waiting frees no space


def patiently(action: Callable[[], T], seconds: float, before_retry: Callable[[], None]) -> T:
    """`before_retry` may raise, to give up early."""
    return Retrying(
        retry=retry_if_exception(lambda error: isinstance(error, OSError) and error.errno not in _LASTING),
        stop=stop_after_delay(seconds),
        wait=wait_exponential(multiplier=0.1, max=2),
        before=lambda state: before_retry() if state.attempt_number > 1 else None,
        reraise=True,
    )(action)
