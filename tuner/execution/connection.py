"""Entering Ray: its variables must be set before it is imported, and it replaces our signal handlers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from qa.config import custom
from tuner.execution import environment
from tuner.execution.signals import leave, on_stop_signal

if TYPE_CHECKING:
    from tuner.execution.cluster import Cluster


@contextmanager
def surroundings(address: str | None) -> Iterator[None]:
    quiet = environment.ALWAYS | ({} if address else environment.LOCAL_ONLY)
    with environment.variables(quiet), on_stop_signal(leave):
        yield


@contextmanager
def connected(address: str | None, factories: Sequence[str]) -> Iterator["Cluster"]:
    """Use it inside `surroundings`."""
    from tuner.execution.startup import open_cluster

    with (
        open_cluster(address, sorted({custom.source_path(name) for name in factories})) as cluster,
        on_stop_signal(leave),
    ):
        yield cluster
