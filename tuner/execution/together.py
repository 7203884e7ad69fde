"""Timing one, two, four or more trials together on one card, to learn how many are worth running at once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from qa.config.schema import TrainConfig
from qa.data.corpus import Corpus, Miniature
from qa.system.errors import UserError
from tuner.execution.cluster import Cluster
from tuner.execution.inspection import REPORT_SECONDS, Member, last_line
from tuner.scheduling.packing import Request

WAIT_SECONDS = 20.0  # for a free card


class _Worker:
    def __init__(self, card: int | None) -> None:
        from tuner.worker.measuring import Bench  # imports torch, which the driver does without

        self.bench = Bench(card)

    def call(self, method: str, *arguments: object) -> Any:
        return getattr(self.bench, method)(*arguments)


class Crew:
    """Processes that share one card, or that have a core each."""

    def __init__(self, workers: list[Any]) -> None:
        self.workers = workers

    def examine(self, corpus: Corpus) -> list[tuple[str, bool, str]]:
        return _gather([self.workers[0].call.remote("examine", Miniature(corpus, 256))])[0]

    def speeds(
        self, config: TrainConfig, corpus: Corpus, assets: dict[str, bytes] | None = None
    ) -> Iterator[tuple[int, float]]:
        """For 1, 2, 4 and so on of them together: that number, and the examples per second of them all."""
        small, count = ray.put(Miniature(corpus)), 1
        while count <= len(self.workers):
            _gather([each.call.remote("load", config, small, assets) for each in self.workers[count // 2 : count]])
            yield count, sum(_gather([each.call.remote("speed") for each in self.workers[:count]]))
            count *= 2


@contextmanager
def crew(
    cluster: Cluster,
    size: int,
    request: Request,
    say: Callable[[str], None],
    member: Member | None = None,
    card: int = 0,
) -> Iterator[Crew]:
    """`request` is reserved for them all. If it is a whole node's cards, `card` says which of those to use."""
    with cluster.reserved(request, WAIT_SECONDS, say, member) as group:
        worker = ray.remote(num_cpus=0, num_gpus=request.gpus / size if request.gpus == 1 else 0)(_Worker)
        placed = worker.options(scheduling_strategy=PlacementGroupSchedulingStrategy(group))
        yield Crew([placed.remote(card if request.gpus else None) for _ in range(size)])


def _gather(answers: list[Any]) -> list[Any]:
    try:
        return ray.get(answers, timeout=REPORT_SECONDS)
    except RayError as error:
        raise UserError(last_line(str(error))) from error
