"""What can happen in a search. These classes are the journal's stored format."""

import time
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from qa.config.model_info import StoredConfig
from qa.config.schema import TrainConfig
from qa.config.settings import Config, Settings
from tuner.spec.options import Options
from tuner.spec.search_spec import SearchSpec

Failure = Literal["diverged", "out_of_memory", "failed", "over_limit"]
Phase = Literal["search", "tune", "shared", "equal_cost", "race", "confirm"]  # see `evidence.readings` for two
Proposer = Literal["reference", "spread", "optuna"]
Criterion = Literal["f1", "nll", "span_f1"]


class _Event(Config):
    time: float = Field(default_factory=time.time)


class Side(Config):
    """One of the two configurations that show an effect. It need never have been a trial."""

    label: str
    reference: str | None
    point: Settings
    tuned: Settings
    config: StoredConfig  # on the first fresh seed

    def configs(self, seeds: int) -> list[TrainConfig]:
        """One for each seed. A model that is only scored has the same for all."""
        offsets = range(seeds) if self.config.train else [0] * seeds
        return [self.config.model_copy(update={"seed": self.config.seed + offset}) for offset in offsets]


class EffectTest(Config):
    name: str  # the setting or the reference that was asked for
    first: Side
    other: Side
    seeds: int

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.first, self.other


class Confirmation(Config):
    """Which trials of the search to train again, and on how many fresh seeds each; or else which effects to test."""

    contenders: list[int]
    seeds: int
    effects: list[EffectTest] = []


class Change(Config):
    """A larger budget, a wider space or more references. It begins a new stage of the search."""

    spec: SearchSpec  # the whole search from here on
    points: dict[int, Settings] = {}  # of the earlier trials, by id, with the values that they had for new parameters
    source_hashes: dict[str, str] = {}  # of the user's own models that are new


class Started(_Event):
    """A driver took the search over. No attempt of an earlier one is running any more."""

    kind: Literal["started"] = "started"
    options: Options
    requested: Options | None = None  # if `options` had to be scaled down to this start's hardware
    hardware: str
    tracking_uri: str | None = None  # without its secrets; a file may be relative to the search's folder
    retry_failed: bool = False
    confirm: Confirmation | None = None  # if so, this start runs nothing else
    change: Change | None = None


class Created(_Event):
    kind: Literal["created"] = "created"
    trial: int
    phase: Phase = "search"
    source: int | None = None  # the trial that a reading, a race or a confirmation repeats; none for an effect's
    reference: str | None = None
    point: Settings  # the sampled values, or the reference's own settings
    tuned: Settings = {}  # its values of the tuned settings
    config: StoredConfig
    target: int  # the examples to train to
    by_optuna: bool | None = None  # for a sampled trial
    costs: dict[str, float] = {}  # those that were measured beforehand
    over_limit: str | None = None  # why it is not trained


class Measured(_Event):
    """The costs of all configurations of one shape, measured before training and with nothing else running."""

    kind: Literal["measured"] = "measured"
    shape: str
    costs: dict[str, float]
    over_limit: str | None = None

    @classmethod
    def failed(cls, shape: str, cause: str | None) -> "Measured":
        return cls(shape=shape, costs={}, over_limit=f"Its cost could not be measured. {cause}")


class Promoted(_Event):
    kind: Literal["promoted"] = "promoted"
    trial: int
    target: int
    criterion: Criterion
    audit: bool = False  # the rule had stopped it; it goes on to show whether that was right
    cover: bool = False  # the rule had stopped it; it goes on to cover a part of the space


class AttemptStarted(_Event):
    kind: Literal["attempt_started"] = "attempt_started"
    trial: int
    examples: int  # where it found the trial
    device: str
    place: str  # node and card
    gpus: float
    cpus: float
    warning: str | None = None


class Checkpointed(_Event):
    kind: Literal["checkpointed"] = "checkpointed"
    trial: int
    examples: int
    examples_per_s: float  # of whatever it has trained on lately, which tells the time that is left
    speeds: dict[str, float] = {}  # the metrics of training speed so far, which an attempt from here may not measure
    losses: dict[int, float] = {}  # the running training loss since the last such event, by examples seen


class Evaluated(_Event):
    """The checkpoint at `examples` was stored before this was recorded."""

    kind: Literal["evaluated"] = "evaluated"
    trial: int
    stop: int  # the budget that it is compared at
    examples: int  # `stop`, rounded up to a whole batch; zero for a model that is only scored
    questions: str
    metrics: dict[str, float]
    threshold: float
    accumulation: int
    calibration: tuple[list[float], list[float]] | None = None  # see `qa.runtime.confidence`
    gains: list[float] = []  # see `qa.scoring.predictions`
    sharing: int = 1  # the most trials on the device while the speed was measured
    examples_per_s: float = 0.0  # as in `Checkpointed`; zero if the attempt trained on nothing
    losses: dict[int, float] = {}  # as in `Checkpointed`


class AttemptEnded(_Event):
    """Without a `failure`, a trial that is short of its target gets another attempt."""

    kind: Literal["attempt_ended"] = "attempt_ended"
    trial: int
    failure: Failure | None = None
    message: str | None = None
    died: bool = False
    accumulation: int | None = None  # for later attempts
    gpus: float | None = None


class Timed(_Event):
    """Speeds measured with nothing else running; none if the measurement failed."""

    kind: Literal["timed"] = "timed"
    trial: int
    device: str
    metrics: dict[str, float]


class Ended(_Event):
    kind: Literal["ended"] = "ended"
    state: Literal["finished", "interrupted", "failed"]


TrialEvent = Created | Promoted | AttemptStarted | Checkpointed | Evaluated | AttemptEnded | Timed
Event = Started | Measured | TrialEvent | Ended
EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="kind")])
