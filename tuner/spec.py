"""A search as it is stored and run: its options, its parameters, and how a point becomes a training config."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from qa.config import TrainConfig
from qa.errors import UserError
from qa.resolve import default_settings, preset_settings, resolve, setting_names
from qa.settings import Config, Settings
from tuner.space import MODEL_KEYS, Parameter

MAX_SECONDS = 366 * 86_400
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_AMOUNT = r"(\d+(?:\.\d+)?)(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?)"


class Resources(Config):
    """How trials use the hardware. These decide no result, so each start of a search may change them."""

    gpus_per_trial: Annotated[float, Field(ge=0, le=1)] | Literal["auto"] = 0.0
    cpus_per_trial: float = Field(1.0, ge=0.01)
    memory_per_trial_gb: PositiveFloat = 1.0
    max_concurrent: PositiveInt | None = None
    autoscale: bool = False
    checkpoint_seconds: PositiveFloat = 120.0
    keep_checkpoints: int = Field(64, ge=8)
    hang_seconds: PositiveFloat = 600.0

    @field_validator("gpus_per_trial", mode="wrap")
    @classmethod
    def _check_share(cls, value: Any, parse: Callable[[Any], Any]) -> Any:
        try:
            share = parse(value)
        except ValueError:
            share = None
        if share is None or (share != "auto" and 0 < share < 0.01):
            raise ValueError(f"gpus_per_trial is {value!r}: give 0, auto, or a share of one GPU from 0.01 to 1.")
        return share

    @model_validator(mode="after")
    def _check_cores(self) -> Self:
        if self.cpus_per_trial > 1 and self.cpus_per_trial % 1:
            raise ValueError(f"cpus_per_trial is {self.cpus_per_trial}: above 1 it must be a whole number.")
        return self


class Options(Resources):
    """The keys of a search file that are about the search, not about training."""

    plan: Literal["asha", "grid"] = "asha"
    objective: Literal["quality", "tradeoff"] = "quality"
    trials: PositiveInt = 10
    seeds: PositiveInt = 1
    rungs: int = Field(3, ge=1, le=8)
    eta: int = Field(3, ge=2)
    random_trials: PositiveInt = 8
    dev_sample: PositiveInt = 1000
    held_out: float = Field(1 / 3, ge=0, le=0.9)
    eval_every: PositiveInt | None = None
    time_alone: Literal["front", "all", "none"] = "front"
    audit: NonNegativeInt = 0
    time_budget: str | None = None

    @field_validator("time_budget", mode="before")
    @classmethod
    def _check_duration(cls, value: Any) -> Any:
        if value is not None and not 0 < _seconds(str(value)) <= MAX_SECONDS:
            raise ValueError(f"time_budget is {value!r}: give up to a year, with units, as in 90s, 10m, 2h or 1h30m.")
        return value

    @property
    def seconds(self) -> float | None:
        return None if self.time_budget is None else _seconds(self.time_budget)


def _seconds(duration: str) -> float:
    """Zero for what is not a duration."""
    text = duration.lower().replace(" ", "")
    if not re.fullmatch(f"(?:{_AMOUNT})+", text):
        return 0.0
    return sum(float(number) * _UNITS[unit[0]] for number, unit in re.findall(_AMOUNT, text))


class SearchSpec(Config):
    name: str
    profile: str
    options: Options
    shared: Settings
    space: dict[str, Parameter]
    references: dict[str, Settings]
    presets: dict[str, Settings]  # as they were when the search began
    grid: list[tuple[str | None, Settings]] = []  # stored, since expanding it imports the user's model
    inherited: Settings = {}  # from the model in `start_from`, as they were too

    @property
    def budget(self) -> int:
        return int(self.shared["budget"])

    @property
    def seed(self) -> int:
        return int(self.shared.get("seed", 0))

    @cached_property
    def rungs(self) -> list[int]:
        """In examples. A grid has only the last."""
        count = self.options.rungs if self.options.plan == "asha" else 1
        return [self.budget // self.options.eta**below for below in reversed(range(count))]

    @cached_property
    def stops(self) -> list[int]:
        """Where every trial that gets so far is evaluated."""
        every = self.options.eval_every or self.budget
        return sorted({*self.rungs, *range(every, self.budget, every)})

    def questions_at(self, stop: int) -> str:
        """The fixed sample of dev up to the last rung but one; after it, all of dev that selection may use."""
        return "sample" if len(self.rungs) > 1 and stop <= self.rungs[-2] else "selection"

    @property
    def total_trials(self) -> int:
        return self.options.trials if self.options.plan == "asha" else len(self.grid) * self.options.seeds

    def expand_grid(self) -> list[tuple[str | None, Settings]]:
        """The references, then every possible point, as (reference's name, settings)."""
        points = (
            [point for point in self._points({}, list(self.space)) if self.is_possible(point)] if self.space else []
        )
        return [*self.references.items(), *((None, point) for point in points)]

    def _points(self, point: Settings, names: list[str]) -> Iterator[Settings]:
        if not names:
            yield point
        elif not self.applies(names[0], point):
            yield from self._points(point, names[1:])
        else:
            for value in self.space[names[0]].values:
                yield from self._points(point | {names[0]: value}, names[1:])

    def sample(self, pick: Callable[[str, Parameter], Any]) -> Settings:
        """One point, with a value from `pick` for each parameter that applies."""
        point: Settings = {}
        for name, parameter in self.space.items():
            if self.applies(name, point):
                point[name] = pick(name, parameter)
        return point

    def applies(self, name: str, point: Settings) -> bool:
        if name not in MODEL_KEYS and name not in setting_names(self.model_of(point)):
            return False
        conditions = self.space[name].when
        if not conditions:
            return True
        model = self.model_of(point)
        known = default_settings(model) | self._preset_of(point) | self._layered(point) | {"model.name": model}
        return all(known.get(key) in values for key, values in conditions.items())

    def model_of(self, own: Settings) -> str:
        return self._layered(own).get("model.name") or self._preset_of(own).get("model.name", "qanet")

    def config(self, own: Settings) -> TrainConfig:
        """A preset, then the shared settings that its model has, then a point's or a reference's own."""
        known = setting_names(self.model_of(own))
        settings = {name: value for name, value in self._layered(own).items() if name in known or name in own}
        start_from = settings.pop("start_from", None)
        return resolve(settings, self.presets).model_copy(update={"start_from": start_from})

    def is_possible(self, own: Settings) -> bool:
        try:
            self.config(own)
        except UserError:
            return False
        return True

    def preset_name(self, own: Settings) -> str | None:
        return self._layered(own).get("preset")

    def _layered(self, own: Settings) -> Settings:
        replaced = MODEL_KEYS if "preset" in own else ()
        shared = self.inherited | self.shared
        return {name: value for name, value in shared.items() if name not in replaced} | own

    def _preset_of(self, own: Settings) -> Settings:
        name = self.preset_name(own)
        return {} if name is None else preset_settings(name, self.presets)

    def settings(self) -> Settings:
        """The whole search by dotted name, to compare two of them."""
        return (
            self.options.model_dump()
            | self.shared
            | {f"space.{name}": str(parameter) for name, parameter in self.space.items()}
            | {f"references.{name}": str(dict(sorted(own.items()))) for name, own in self.references.items()}
        )
