"""The Ray cluster of one search: which nodes it has, whether they are fit for the search, and timing steps on it."""

import socket
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError
from ray.util.placement_group import PlacementGroup, placement_group, remove_placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from qa.config.schema import TrainConfig
from qa.data.corpus import Corpus, Miniature
from qa.pretrained.start import assets_of
from qa.system.errors import UserError, summary_of
from tuner.execution.inspection import REPORT_SECONDS, START_SECONDS, Inspection, Member, last_line, take_place
from tuner.execution.mps import Daemons
from tuner.scheduling import packing
from tuner.scheduling.jobs import CAPTURE_FAILED, SpeedTest, with_graphs
from tuner.scheduling.packing import Card, Node, Request
from tuner.spec.options import Resources
from tuner.storage.folder import Folder, marked
from tuner.worker.node_check import NodeReport, check_node, versions

LOG = "ray.log"
_NODES_SECONDS = 2.0
_QUIET_SECONDS, _REMIND_SECONDS = 3.0, 30.0  # of waiting for room: before it is mentioned, and between mentions
_CARD_SECONDS = 20.0  # of waiting for a free card


class Cluster:
    def __init__(self, scratch: Path, local: bool, mps: Daemons) -> None:
        self.scratch, self.local, self.mps = scratch, local, mps
        self.log = scratch / LOG
        self.reports: dict[Member, NodeReport] = {}  # of the nodes that were checked before any trial began
        self.shared_speeds: dict[int, float] | None = None  # a card's total under so many trials, once it is measured
        self._head = ray.get_runtime_context().gcs_address
        self._members: list[Member] = []
        self._listed = -_NODES_SECONDS
        self._newcomers: dict[Member, Inspection | None] = {}  # None once it has answered

    def members(self, fresh: bool = False) -> list[Member]:
        """The nodes that are alive now; they may come and go."""
        if fresh or time.monotonic() - self._listed >= _NODES_SECONDS:
            self._listed = time.monotonic()
            self._members = [_member(node) for node in ray.nodes() if node["Alive"]]
        return self._members

    def nodes(self) -> list[Node]:
        return [member.room for member in self.members()]

    @property
    def has_gpus(self) -> bool:
        return any(node.gpus for node in self.nodes())

    def head_answers(self) -> bool:
        """Ray's own calls cannot tell: without a head they block for a minute, and then end the process."""
        host, _, port = self._head.rpartition(":")
        with suppress(OSError), socket.create_connection((host.strip("[]"), int(port)), timeout=3):
            return True
        return False

    @property
    def cards(self) -> dict[str, Card]:
        """By each card's place."""
        return {member.place(card.id): card for member, found in self.reports.items() for card in found.cards}

    def check_nodes(self, folder: Folder | None, resources: Resources) -> None:
        """Refuse unless every node that can take a trial starts workers, reaches the folder and drives its cards."""
        packing.refuse_impossible(self.nodes(), resources)
        members = [member for member in self._able(resources) if member not in self.reports]
        shared = None if self.local else folder
        with marked(shared) as marker:
            self.reports |= self.inspect(members, partial(self._check_for, resources, shared, marker))
        for member, report in self.reports.items():
            if problem := _problem(member, report):
                raise UserError(problem)

    def inspect(
        self, members: Sequence[Member], check_for: Callable[[Member], Callable[[], NodeReport] | None]
    ) -> dict[Member, NodeReport]:
        """All at once. A node that leaves the cluster meanwhile is left out."""
        waiting = [Inspection(member, check_for(member), self.log) for member in members]
        reports: dict[Member, NodeReport] = {}
        while waiting := [each for each in waiting if each.member not in reports and each.member in self.members()]:
            reports |= {each.member: report for each in waiting if (report := each.result())}
            time.sleep(0.02)
        return {member: reports[member] for member in self.members(fresh=True) if member in reports}

    def check_newcomers(self, folder: Folder, known_file: str, resources: Resources) -> str | None:
        """Call it often: it never waits. Returns what is wrong with a node that has joined since `check_nodes`."""
        for member in self._able(resources):
            if member not in self.reports and member not in self._newcomers:
                check = self._check_for(resources, folder, known_file, member)
                self._newcomers[member] = Inspection(member, check, self.log)
            elif (inspection := self._newcomers.get(member)) and (report := inspection.result()):
                self._newcomers[member] = None
                if report.problems and member in self.members(fresh=True):
                    return _problem(member, report)
        return None

    def _able(self, resources: Resources) -> list[Member]:
        return [member for member in self.members() if member.room.slots(packing.request_for(resources))]

    def _check_for(
        self, resources: Resources, folder: Folder | None, marker: str, member: Member
    ) -> Callable[[], NodeReport] | None:
        cards = int(member.room.gpus) if packing.request_for(resources).gpus and not resources.simulate_gpus else 0
        if self.local and not cards:
            return None
        return partial(check_node, versions(), folder.uri if folder else None, marker, cards)

    @contextmanager
    def reserved(
        self, request: Request, seconds: float, say: Callable[[str], None], member: Member | None = None
    ) -> Iterator[PlacementGroup]:
        """Hold this much of one node. A wait for it is shown, and is given up after `seconds`."""
        wanted = f"a node with {packing.describe_request(request)} free"
        selector = [{"ray.io/node-id": member.key}] if member else None
        group = placement_group([bundle(request)], bundle_label_selector=selector)
        try:
            deadline, pause = time.monotonic() + seconds, _QUIET_SECONDS
            while not group.wait(min(pause, max(0.1, deadline - time.monotonic()))):
                if (left := deadline - time.monotonic()) <= 0:
                    raise UserError(f"Gave up after {seconds:g} s of waiting for {wanted}. See `ray status`.")
                say(f"Waiting for {wanted}, for up to {left:.0f} s more.")
                pause = _REMIND_SECONDS
            self.members(fresh=True)
            yield group
        finally:
            if self.head_answers():
                remove_placement_group(group)

    @contextmanager
    def crew(
        self, size: int, request: Request, say: Callable[[str], None], member: Member | None = None, card: int = 0
    ) -> Iterator["Crew"]:
        """`request` is reserved for them all. If it is a whole node's cards, `card` says which of those to use."""
        with self.reserved(request, _CARD_SECONDS, say, member) as group:
            worker = ray.remote(num_cpus=0, num_gpus=request.gpus / size if request.gpus == 1 else 0)(_Worker)
            placed = worker.options(scheduling_strategy=PlacementGroupSchedulingStrategy(group))
            yield Crew([placed.remote(card if request.gpus else None, self.mps.variables) for _ in range(size)])

    def time_configs(
        self, corpus: Corpus, seconds: float, configs: Sequence[TrainConfig], request: Request
    ) -> list[SpeedTest | str]:
        """Time each configuration on a worker, beside the others, and give each up to `seconds`."""
        memory = int(request.memory_gb * 2**30)
        small: Any = ray.put(Miniature(corpus))
        task = ray.remote(num_cpus=request.cpus, num_gpus=request.gpus, memory=memory, max_retries=0)(_time_steps)
        results: list[SpeedTest | str] = []
        for answer in [task.remote(config, small, request, assets_of(config)) for config in configs]:
            try:
                results.append(ray.get(answer, timeout=seconds + START_SECONDS))
            except GetTimeoutError:
                ray.cancel(answer, force=True)
                results.append(f"It hung, or found no room on the cluster, for {seconds:g} s.")
            except RayError as error:
                results.append(summary_of(error))
        for number, (config, result) in enumerate(zip(configs, results, strict=True)):
            if isinstance(result, str) and CAPTURE_FAILED in result and config.graphs:
                # Ray gives each task on a GPU a new process.
                [results[number]] = self.time_configs(corpus, seconds, [with_graphs(config, False)], request)
        return results


def bundle(request: Request) -> dict[str, float]:
    amounts = {"CPU": request.cpus, "GPU": request.gpus, "memory": int(request.memory_gb * 2**30)}
    return {name: amount for name, amount in amounts.items() if amount}


def _member(node: dict[str, Any]) -> Member:
    has = node["Resources"]
    room = Node(has.get("CPU", 0), has.get("GPU", 0), has.get("memory", 0) / 2**30)
    return Member(node["NodeID"], node["NodeManagerHostname"], node["NodeManagerAddress"], room)


def _problem(member: Member, report: NodeReport) -> str | None:
    return next((f"The node {member} cannot run this search. {each}" for each in report.problems.values()), None)


def _time_steps(config: TrainConfig, corpus: Corpus, request: Request, assets: dict[str, bytes]) -> SpeedTest | str:
    from tuner.worker.measuring import time_steps  # imports torch, which the driver does without

    return time_steps(config, corpus, request, assets)


class _Worker:
    def __init__(self, card: int | None, mps: Mapping[str, Mapping[str, str]]) -> None:
        from tuner.worker.measuring import Bench  # imports torch, which the driver does without

        take_place(bool(mps), mps)
        self.bench = Bench(card)

    def call(self, method: str, *arguments: object) -> Any:
        return getattr(self.bench, method)(*arguments)


class Crew:
    """Processes that share one card, or have a core each. Timing them shows how many are worth running at once."""

    def __init__(self, workers: list[Any]) -> None:
        self.workers = workers

    def examine(self, corpus: Corpus) -> list[tuple[str, bool, str]]:
        return _gather([self.workers[0].call.remote("examine", Miniature(corpus, 256))])[0]

    def time_epochs(self, config: TrainConfig, corpus: Corpus) -> Any:
        return _gather([self.workers[0].call.remote("time_epochs", config, Miniature(corpus))])[0]

    def speeds(
        self, config: TrainConfig, corpus: Corpus, assets: dict[str, bytes] | None = None
    ) -> Iterator[tuple[int, float]]:
        """For 1, 2, 4 and so on of them together: that number, and the examples per second of them all."""
        small, count = ray.put(Miniature(corpus)), 1
        while count <= len(self.workers):
            _gather([each.call.remote("load", config, small, assets) for each in self.workers[count // 2 : count]])
            yield count, sum(_gather([each.call.remote("speed") for each in self.workers[:count]]))
            count *= 2


def _gather(answers: list[Any]) -> list[Any]:
    try:
        return ray.get(answers, timeout=REPORT_SECONDS)
    except RayError as error:
        raise UserError(last_line(str(error))) from error
