"""Asking one node whether it can run a search, without waiting for its answer."""

import os
import re
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from tuner.scheduling.packing import Node
from tuner.worker.node_check import NodeReport

START_SECONDS = 90.0  # for a worker to start; Ray itself would try for ever
REPORT_SECONDS = 300.0  # for it to import torch and try each card

_FORWARDED = re.compile(r"\(raylet(?:, ip=(\S+))?\)(?:\x1b\[0m)? +([^\[\s].*)")  # but not the raylet's own log lines


class Member(NamedTuple):
    """A node of the cluster."""

    key: str
    host: str
    ip: str
    room: Node

    def __str__(self) -> str:
        return f"{self.host} ({self.ip})"

    def place(self, card: object = None) -> str:
        return place_of(self.key, card)


def place_of(node_key: str, card: object) -> str:
    return f"{node_key[:8]}/{'cpu' if card is None else f'gpu{card}'}"


def take_place(has_card: bool, mps: Mapping[str, Mapping[str, str]]) -> str:
    """This worker's place. Call it before CUDA is first used: if the place has an MPS daemon, the worker joins it."""
    place = place_of(ray.get_runtime_context().get_node_id(), ray.get_gpu_ids()[0] if has_card else None)
    os.environ.update(mps.get(place, {}))
    return place


def _check(check: Callable[[], NodeReport]) -> NodeReport:
    return check()


def _answer() -> NodeReport:
    return NodeReport()


class Inspection:
    """First a worker must start there. If `check` is given, it then runs there, and its report is the result."""

    def __init__(self, member: Member, check: Callable[[], NodeReport] | None, log: Path) -> None:
        self.member, self._log, self._began = member, log, time.monotonic()
        # They reserve nothing, so a check sees every card. Its worker ends afterwards, and so lets go of them.
        here = NodeAffinitySchedulingStrategy(member.key, soft=False)
        options: dict = {"num_cpus": 0, "max_retries": 2, "scheduling_strategy": here}
        self._started = ray.remote(**options)(_answer).remote()
        self._report = ray.remote(max_calls=1, **options)(_check).remote(check) if check else self._started

    def result(self) -> NodeReport | None:
        """None while it is awaited."""
        ready = {each for each in (self._started, self._report) if ray.wait([each], timeout=0)[0]}
        waited = time.monotonic() - self._began
        if self._report in ready:
            try:
                return ray.get(self._report)
            except RayError as error:
                return self._failed("Ray's workers fail there", last_line(str(error)))
        if not ready and waited > START_SECONDS:
            return self._failed(f"Ray started no worker there in {START_SECONDS:g} s", self._last_complaint())
        if waited > REPORT_SECONDS:
            return self._failed(f"Its storage or its cards did not answer in {REPORT_SECONDS:g} s", None)
        return None

    def _failed(self, what: str, cause: str | None) -> NodeReport:
        remedy = "Check that `python -m tuner doctor` passes when it is run on that node alone."
        return NodeReport(problems={"workers": f"{what}{f': {cause}' if cause else ''}".rstrip(".") + f". {remedy}"})

    def _last_complaint(self) -> str | None:
        """What a worker printed before it failed. Ray forwards that to the driver, with the address of another node."""
        lines = _FORWARDED.findall(self._log.read_text(errors="replace"))
        return next((text[:300] for ip, text in reversed(lines) if ip in ("", self.member.ip)), None)


def last_line(text: str) -> str:
    return "".join(text.strip().splitlines()[-1:])[:300]
