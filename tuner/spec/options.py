"""The keys of a search file that are about the search and its hardware, not about training."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from qa.config.settings import Config
from qa.system.errors import unknown
from tuner.spec.objective import COSTS, DEFAULT_COST, Objective

MAX_RACE = 300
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
    storage_retry_seconds: float = Field(60.0, ge=0)
    simulate_gpus: bool = False  # Ray's GPUs are only declared, so trials hold their shares and compute on the CPU
    graphs: bool | Literal["auto"] = "auto"  # the training setting, for every trial

    @field_validator("graphs", mode="plain")
    @classmethod
    def _check_graphs(cls, value: Any) -> Any:
        if value != "auto" and not isinstance(value, bool):
            raise ValueError(f"graphs is {value!r}: give auto, true or false.")
        return value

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
    plan: str = "asha"  # a name in `tuner.plans.PLANS`
    objective: Literal["quality", "tradeoff"] = "quality"
    cost: str = DEFAULT_COST
    limits: dict[str, PositiveFloat] = {}
    margin: float = Field(1.0, ge=0)
    trials: PositiveInt = 10
    seeds: PositiveInt = 1
    rungs: int = Field(3, ge=1, le=8)
    eta: int = Field(3, ge=2)
    random_trials: PositiveInt = 8
    dev_sample: PositiveInt = 1000
    held_out: float = Field(1 / 3, ge=0, le=0.9)
    eval_every: PositiveInt | None = None
    time_alone: Literal["front", "all", "none"] = "front"
    audit: int = Field(0, ge=0)
    race: int = Field(0, ge=0, le=MAX_RACE)
    finishers: int = Field(0, ge=0)
    time_budget: str | None = None

    @model_validator(mode="after")
    def _check_costs(self) -> Self:
        for name in {self.cost, *self.limits} - COSTS.keys():
            raise ValueError(str(unknown("cost", name, COSTS)))
        return self

    def as_objective(self) -> Objective:
        limits = {COSTS[name]: limit for name, limit in self.limits.items()}
        return Objective(self.objective == "tradeoff", COSTS[self.cost], limits, self.margin)

    def __hash__(self) -> int:
        return hash(self.model_dump_json())  # pydantic's own cannot hash `limits`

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
