"""How trials share hardware: which requests can be met, which share of a GPU fits, and what to do out of memory."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from qa.system.errors import UserError
from tuner.spec.options import Resources

SHARES = (0.125, 0.25, 0.5, 1.0)  # few, since Ray reuses a worker only for an equal request
HEADROOM = 1.25  # for the allocator's fragmentation
DOUBLINGS = 3  # of accumulation, before a larger share is the better remedy
WORTH_SHARING = 1.1  # how much more a card must get done for twice as many trials on it to pay
_SLACK = 1e-6


class Request(NamedTuple):
    cpus: float
    gpus: float
    memory_gb: float


class Card(NamedTuple):
    number: int  # as torch counts on this node
    id: str  # as Ray names it
    name: str
    capability: str
    total_mb: float
    free_mb: float  # when the search started
    context_mb: float  # what a process holds on it besides its tensors
    uuid: str  # as CUDA_VISIBLE_DEVICES takes it


@dataclass(frozen=True)
class Node:
    cpus: float
    gpus: float
    memory_gb: float

    def slots(self, request: Request) -> int:
        limits = [self.cpus / request.cpus, self.memory_gb / request.memory_gb]
        if request.gpus:
            limits.append(self.gpus * math.floor(1 / request.gpus + _SLACK))
        return math.floor(min(limits) + _SLACK)


def request_for(resources: Resources, needed_share: float | None = None) -> Request:
    asked = SHARES[0] if resources.gpus_per_trial == "auto" else resources.gpus_per_trial
    return Request(resources.cpus_per_trial, max(asked, needed_share or 0), resources.memory_per_trial_gb)


def slots(nodes: Sequence[Node], resources: Resources) -> int:
    """The most trials that run at once. A cluster that can grow is asked for one more than it has room for."""
    room = sum(node.slots(request_for(resources)) for node in nodes) + resources.autoscale
    return min(room, resources.max_concurrent or room)


def spread_share(nodes: Sequence[Node], resources: Resources, trials: int) -> float:
    """Under `auto`, the least share that leaves no card idle while there are this many trials to run.

    Ray fills one card before it begins the next, so trials are spread by asking for more than they need.
    """
    carded = [node for node in nodes if node.gpus]
    cards = sum(node.gpus for node in carded)
    if resources.gpus_per_trial != "auto" or cards <= 1:
        return 0.0
    per_card = min(trials, resources.max_concurrent or trials) / cards
    per_card = min(per_card, *(node.slots(request_for(resources)) / node.gpus or per_card for node in carded))
    return next((share for share in SHARES if share * per_card >= 1 - _SLACK), SHARES[-1])


def paying_share(speeds: Mapping[int, float]) -> float:
    """The smallest share that pays, from a card's total speed under 1, 2, 4 or more trials."""
    count = 1
    while speeds.get(2 * count, 0) >= WORTH_SHARING * speeds[count]:
        count *= 2
    return 1 / count


def kept_speed(speeds: Mapping[int, float], together: int) -> float:
    """The part of its speed alone that a trial keeps among so many on a card. More than were timed only take turns."""
    timed = max((count for count in speeds if count <= together), default=None)
    return min(1.0, (speeds[timed] / speeds[1] if timed else 1) / together)


def has_room(nodes: Sequence[Node], resources: Resources, running: Sequence[Request], request: Request) -> bool:
    if not running:
        return True  # if nodes have been lost, it waits in Ray, in view
    gpus = sum(node.gpus for node in nodes) + resources.autoscale
    return len(running) < slots(nodes, resources) and sum(each.gpus for each in running) + request.gpus <= gpus + _SLACK


def refuse_impossible(nodes: Sequence[Node], resources: Resources) -> None:
    """Ray would wait for ever, in silence, or every trial would fail."""
    request = request_for(resources)
    if resources.graphs is True and (resources.simulate_gpus or not request.gpus):
        raise UserError("graphs is true, and only a GPU has CUDA graphs. Add --set graphs=auto.")
    if resources.autoscale or any(node.slots(request) for node in nodes):
        return
    if request.gpus and not any(node.gpus for node in nodes):
        raise UserError(
            f"gpus_per_trial is {resources.gpus_per_trial}, but Ray sees no GPU. "
            "Wait for one with --set autoscale=true, or use the CPU with --profile cpu or --set gpus_per_trial=0."
        )
    usable = [node for node in nodes if node.gpus or not request.gpus]
    if request.cpus > (cpus := max(node.cpus for node in usable)):
        raise UserError(f"cpus_per_trial is {request.cpus:g}, but the largest node has {cpus:g}.")
    memory = max(node.memory_gb for node in usable if node.cpus >= request.cpus)
    raise UserError(f"memory_per_trial_gb is {request.memory_gb:g}, but the largest node offers {memory:.1f}.")


def describe(nodes: Sequence[Node]) -> str:
    cpus, gpus = sum(node.cpus for node in nodes), sum(node.gpus for node in nodes)
    counts = [(len(nodes), "node"), (cpus, "core"), (gpus, "GPU")]
    return ", ".join(f"{count:g} {noun}{'' if count == 1 else 's'}" for count, noun in counts if count)


def describe_request(request: Request) -> str:
    cores = f"{request.cpus:g} core{'' if request.cpus == 1 else 's'}"
    return f"{cores} and {request.gpus:g} GPU{'s' if request.gpus > 1 else ''}" if request.gpus else cores


def allowance_mb(share: float, card: Card) -> float:
    """What a trial's allocator may take, the memory of its graphs included."""
    return max(share * card.free_mb - card.context_mb, share * card.free_mb / 2)


def smallest_share(peak_mb: float, card: Card) -> float:
    return next((share for share in SHARES if HEADROOM * peak_mb <= allowance_mb(share, card)), SHARES[-1])


def larger_share(share: float) -> float | None:
    return next((larger for larger in SHARES if share and larger > share), None)


def after_out_of_memory(batch_size: int, configured: int, accumulation: int, gpus: float) -> tuple[int, float] | None:
    """The next accumulation and GPU share to try, with the same effective batch; None when nothing is left."""
    larger = larger_share(gpus)
    if accumulation < batch_size and (larger is None or accumulation < configured * 2**DOUBLINGS):
        return min(batch_size, 2 * accumulation), gpus
    return None if larger is None else (accumulation, larger)
