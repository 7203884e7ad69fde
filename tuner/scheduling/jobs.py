"""What the driver asks of a worker, and what a worker says that is not itself an event."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from qa.config.schema import TrainConfig
from tuner.history.events import AttemptStarted, Checkpointed, Evaluated, Measured, Timed
from tuner.scheduling.packing import Card, Request
from tuner.spec.options import Options

MEASURING = -1
CAPTURE_FAILED = "CaptureError"  # in a worker's error. The driver cannot import that class without torch.
NoFault = Literal["done", "interrupted", "needs_share", "storage", "no_card", "no_graphs"]  # of the trial
Fault = Literal["diverged", "out_of_memory", "error", "card_fault", "died", "host_memory"]


@dataclass(frozen=True, repr=False)
class Job:
    """One attempt: take this trial from its checkpoint through these stops. With no stops, time it."""

    trial: int
    config: TrainConfig
    request: Request
    options: Options
    folder: str
    fingerprint: str
    lease: str
    cards: Mapping[str, Card]  # by place: those that were there when the search started
    mps: Mapping[str, Mapping[str, str]]  # by place: the variables that put a worker under the search's own daemon
    stops: tuple[tuple[int, str], ...] = ()  # examples, and the questions to score there
    confirms: bool = False  # if so, it also answers the held-out questions
    checkpoints: tuple[int, ...] = ()  # newest first
    speeds: Mapping[str, float] = field(default_factory=dict)  # for an attempt that is left nothing to time
    to_measure: tuple[TrainConfig, ...] = ()  # if so, it measures their costs, and `trial` is MEASURING
    alone_until: int | None = None  # see `Setbacks`
    notice: str | None = None  # why it differs from the trial's last attempt

    def __repr__(self) -> str:
        return f"trial{self.trial}"  # Ray builds tags from it


@dataclass(frozen=True)
class Progress:
    examples: int
    examples_per_s: float | None
    evaluating: bool = False


@dataclass(frozen=True)
class Finished:
    reason: NoFault | Fault
    message: str | None = None
    details: str | None = None  # a traceback
    share: float | None = None


@dataclass(frozen=True)
class SpeedTest:
    examples_per_s: float
    peak_mb: float
    checkpoint_mb: float
    device: str
    trains: bool = True  # if not, the speed is in questions scored
    flops: float = 0.0  # for a typical question, as the cost of that name
    start_seconds: float = 0.0  # that an attempt takes to get ready on a card


def with_graphs(config: TrainConfig, graphs: bool | str) -> TrainConfig:
    """The setting belongs to the hardware, so a stored config does not have it."""
    return config.model_copy(update={"graphs": graphs})


Message = AttemptStarted | Checkpointed | Evaluated | Timed | Measured | Progress | Finished
