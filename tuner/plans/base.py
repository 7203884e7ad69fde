"""What the rest of the tuner may ask of a plan."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from qa.config.settings import Settings
from tuner.evidence.best_values import with_values
from tuner.history.events import Created, Phase, Promoted
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.spec.search_spec import SearchSpec

Step = Created | Promoted
# Whether this trial could still finish within the time budget. None is a new run. "another" is one more sampled trial,
# which must also leave the time for the finishers and the race.
InTime = Callable[[Trial | Literal["another"] | None], bool]


class Tuning(NamedTuple):
    """The tuning runs that one configuration is expected to need."""

    reference: str | None
    point: Settings
    runs: int
    whole: int  # those of them that go on to the whole budget
    most: int  # if every range widens as far as it may


class Workload(NamedTuple):
    """The runs that a whole search is expected to make."""

    references: int  # each to the whole budget
    at_rungs: list[int]  # how many of the other trials reach each rung
    extra: int = 0  # further runs to the whole budget
    tuning: Sequence[Tuning] = ()
    # A grid's readings. Each run takes as long as one of the slowest reference that it names; None is for a point.
    readings: Sequence[tuple[str | None, ...]] = ()

    @property
    def tuning_runs(self) -> int:
        return sum(each.runs for each in self.tuning)


class Size(NamedTuple):
    """The option that makes a search larger, and the values that a time budget or a resume may give it."""

    key: str
    now: int
    smallest: int  # that runs at all
    useful: int  # the smallest that is worth running
    largest: int
    next: int  # a sensible extension


class Plan(ABC):
    """A way to choose what to train. It keeps no state, so the same journal always leads to the same next step."""

    keys: tuple[str, ...] = ()  # the options that only this plan reads

    @abstractmethod
    def next_step(self, state: SearchState, in_time: InTime) -> Step | None:
        """None when there is nothing to add until a trial reports, or nothing at all if none is unfinished."""

    @abstractmethod
    def workload(self, spec: SearchSpec) -> Workload: ...

    @abstractmethod
    def describe(self, spec: SearchSpec) -> str:
        """What it will do, in a sentence or two."""

    def prepare(self, spec: SearchSpec) -> SearchSpec:
        """Refuse a search that this plan cannot run, and add whatever must be stored with it."""
        return spec

    def size(self, spec: SearchSpec) -> Size:
        trials, smallest = spec.options.trials, len(spec.references) + 1
        return Size("trials", trials, smallest, smallest, 1000, 2 * trials)

    def finished(self, state: SearchState) -> bool:
        """False also for a search that ended early because its time budget was spent."""
        return bool(state.kept) or (not state.unfinished and self.next_step(state, always) is None)


def repeated(state: SearchState, source: Trial, phase: Phase, tuned: Settings, seed: int, examples: int) -> Created:
    """One more run of a trial's configuration."""
    config = with_values(source.config, tuned | {"seed": seed, "budget": examples})
    own = {"source": source.id, "reference": source.reference, "point": source.point}
    return Created(trial=len(state.all_trials), phase=phase, tuned=tuned, config=config, target=examples, **own)


def always(trial: object) -> bool:
    return True
