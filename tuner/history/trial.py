"""One run of one configuration, as the journal has it so far."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from qa.config.schema import TrainConfig
from qa.config.settings import Settings
from qa.scoring import metrics
from tuner.history.events import AttemptStarted, Evaluated, Failure, Phase, Promoted, Proposer, Timed
from tuner.spec import labels


def configuration_of(reference: str | None, point: Settings) -> Hashable:
    """Equal for all runs of one configuration, whatever their seeds, budgets and tuned values."""
    return reference or frozenset(point.items())


@dataclass
class AttemptPeriod:
    """An attempt's time on a device, by the search's own clock."""

    place: str
    began: float
    ended: float
    cpus: float
    gpus: float


class Loss(NamedTuple):
    examples: int
    value: float
    time: float  # when it was journalled


@dataclass(eq=False)
class Trial:
    id: int
    reference: str | None
    point: Settings
    config: TrainConfig
    target: int
    created: float
    updated: float
    accumulation: int  # the config's, until memory runs out
    source: int | None = None  # the trial that this one repeats in a reading, a race or a confirmation
    phase: Phase = "search"
    tuned: Settings = field(default_factory=dict)  # its values of the tuned settings, which are no part of its point
    proposed_by: Proposer = "spread"
    costs: dict[str, float] = field(default_factory=dict)  # those that were measured before training
    audited_from: int | None = None  # the rung at which the rule had stopped it
    covered_from: int | None = None  # the same, if it went on to cover a part of the space
    promotions: dict[int, Promoted] = field(default_factory=dict)  # by the rung that it left
    periods: list[AttemptPeriod] = field(default_factory=list)
    results: dict[int, Evaluated] = field(default_factory=dict)  # by stop, in order
    losses: list[Loss] = field(default_factory=list)  # in training, between evaluations
    checkpoints: set[int] = field(default_factory=set)  # every one journalled; the older ones have been deleted
    attempt: AttemptStarted | None = None
    failure: Failure | None = None
    message: str | None = None
    alone: Timed | None = None
    gpus: float | None = None  # a share that this trial was found to need, on this start's hardware
    deaths: int = 0
    examples_per_s: float = 0.0  # as last measured, on crops or on whole contexts
    speeds: dict[str, float] = field(default_factory=dict)  # its latest metrics of training speed

    @property
    def configuration(self) -> Hashable:
        return configuration_of(self.reference, self.point)

    @property
    def name(self) -> str:
        return self.reference or f"trial-{self.id if self.source is None else self.source}"

    @property
    def label(self) -> str:
        """Its name and settings. A reference's name is the user's own, and may be another preset's."""
        if self.reference and self.point in ({}, {"preset": self.reference}):
            return self.reference
        return f"{self.name} ({labels.assignments(self.point)})"

    @property
    def examples(self) -> int:
        return max(self.checkpoints, default=0)

    @property
    def latest(self) -> Evaluated | None:
        return next(reversed(self.results.values()), None)

    @property
    def speed(self) -> float | None:
        """Training examples a second, measured so that other trials did not slow it. None if there is no such measure.

        A CPU's clock counts only this trial's own time. A card has no such clock, so the trial must have had it alone.
        """
        results = list(reversed(self.results.values()))
        speeds = [each.metrics.get(metrics.CPU_SPEED) for each in results]
        speeds.append(self.alone.metrics.get(metrics.TRAIN_SPEED) if self.alone else None)
        if all(period.gpus for period in self.periods) and self.periods:
            speeds += [each.metrics[metrics.TRAIN_SPEED] for each in results if each.sharing == 1]
        return next(filter(None, speeds), None)

    @property
    def unfinished(self) -> bool:
        return self.failure is None and self.target not in self.results

    @property
    def undecayed(self) -> set[int]:
        """The checkpoints that a run with a larger budget would have had too. One is stored as the decay begins."""
        decay = self.config.ending_begins(self.config.budget or 0)
        last = min((each for each in self.checkpoints if each >= decay), default=decay) if decay else 0
        return {each for each in self.checkpoints if each <= last}

    def note_speeds(self, examples_per_s: float, measured: dict[str, float]) -> None:
        self.speeds |= {name: measured[name] for name in (metrics.TRAIN_SPEED, metrics.CPU_SPEED) if name in measured}
        self.examples_per_s = examples_per_s or self.speeds.get(metrics.TRAIN_SPEED, 0.0)

    def schedule_for(self, budget: int) -> None:
        """From here on, its learning rate follows this budget."""
        if budget != self.config.budget:
            self.checkpoints = self.undecayed
            self.config = self.config.model_copy(update={"budget": budget})
