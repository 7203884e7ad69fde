"""The searched parameters: choices and ranges, some of them only under a condition."""

import builtins
import graphlib
import math
import random
from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

from pydantic import StrictBool, StrictFloat, StrictInt, StrictStr, model_validator

from qa.config.schema import PART_KEYS
from qa.config.settings import Config, Settings, flatten, full_name, validate
from qa.system.errors import UserError, unknown
from tuner.spec import other_tuners

Value = StrictBool | StrictInt | StrictFloat | StrictStr | None
MODEL_KEYS = ("preset", "model.name")  # they decide which other settings apply
MAX_STEPS = 1000


class Parameter(Config):
    choice: list[Value] | None = None
    int: tuple[builtins.int, builtins.int] | None = None
    float: tuple[builtins.float, builtins.float] | None = None
    log: bool = False
    when: dict[str, list[Value]] = {}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if [self.choice, self.int, self.float].count(None) != 2:
            raise ValueError("give exactly one of choice, int and float")
        if self.choice is not None:
            if not self.choice or len(set(self.choice)) < len(self.choice) or self.log:
                raise ValueError("a choice needs one value or more, each once, and takes no log scale")
        elif self.bounds[0] > self.bounds[1]:
            raise ValueError(f"the range from {self.bounds[0]} to {self.bounds[1]} is empty")
        elif self.log and self.bounds[0] <= 0:
            raise ValueError("a log scale needs a range above zero")
        return self

    @property
    def bounds(self) -> tuple[Any, Any]:
        bounds = self.int or self.float
        assert bounds is not None
        return bounds

    @property
    def values(self) -> list[Any]:
        """All values of a choice or of an integer range."""
        return self.choice or list(range(self.bounds[0], self.bounds[1] + 1))

    @cached_property
    def ordered(self) -> bool:
        """Whether its values are numbers."""
        return all(type(value) in (builtins.int, builtins.float) for value in self.choice or ())

    def position(self, value: Any) -> builtins.float:
        """Of an ordered parameter's value, from 0 for the lowest to 1. Listed values count as evenly spaced."""
        if self.choice:
            return sorted(self.values).index(value) / max(1, len(self.choice) - 1)
        low, high = self.bounds
        if self.log:
            low, high, value = math.log(low), math.log(high), math.log(value)
        return (value - low) / (high - low or 1)

    def at(self, position: builtins.float) -> Any:
        """The value whose position is nearest to this one."""
        position = min(1.0, max(0.0, position))
        if self.choice:
            return sorted(self.values)[round(position * (len(self.choice) - 1))]
        low, high = self.bounds
        value = low * (high / low) ** position if self.log else low + position * (high - low)
        return min(high, round(value) if self.int else value)

    def nearest(self, value: Any) -> Any:
        """Of its own values, the one that is most like this number. What is no number stays as it is."""
        if not self.ordered or type(value) not in (builtins.int, builtins.float):
            return value
        if self.choice:
            return min(self.values, key=lambda each: abs(each - value))
        return min(self.bounds[1], max(self.bounds[0], round(value) if self.int else builtins.float(value)))

    def holds(self, value: Any) -> bool:
        if self.choice:
            return value in self.choice
        kinds = (builtins.int,) if self.int else (builtins.int, builtins.float)
        return type(value) in kinds and self.bounds[0] <= value <= self.bounds[1]

    def draw(self, rng: random.Random) -> Any:
        if self.choice:
            return rng.choice(self.choice)
        low, high = self.bounds
        if not self.log:
            return rng.randint(low, high) if self.int else rng.uniform(low, high)
        value = math.exp(rng.uniform(math.log(low), math.log(high + bool(self.int))))
        return min(high, max(low, math.floor(value) if self.int else value))

    def __str__(self) -> str:
        return str(self.model_dump(mode="json", exclude_defaults=True))


def is_plain(value: object) -> bool:
    return isinstance(value, bool | int | float | str | None)


def is_definition(name: str, value: object) -> bool:
    """Whether a node under `space` is one parameter, rather than a group of them."""
    keys = {*Parameter.model_fields, *(() if name in ("model", "optimizer") else other_tuners.KEYS)}
    return not isinstance(value, Mapping) or not value or bool(value.keys() & keys)


def parse_parameter(name: str, definition: object) -> Parameter:
    values: Settings = {"choice": definition} if isinstance(definition, list) else {}
    if isinstance(definition, Mapping):
        values = dict(definition)
    elif not values:
        raise UserError(f"space.{name} is {definition!r}. Give a list, {{int: [low, high]}} or {{float: [low, high]}}.")
    choice = values.get("choice")
    if isinstance(choice, list) and not all(map(is_plain, choice)):
        raise UserError(f"space.{name}: choices must be plain values. Use `when` to make one depend on another.")
    if isinstance(values.get("when"), Mapping):
        conditions = flatten(values["when"]).items()
        values["when"] = {key: value if isinstance(value, list) else [value] for key, value in conditions}
    if values.keys() & other_tuners.KEYS:
        raise UserError(f"space.{name} is written as for another tuner. Write {other_tuners.ours(values)}.")
    step = values.pop("step", None)
    for key in values.keys() - Parameter.model_fields.keys():
        raise unknown(f"key in space.{name}:", str(key), [*Parameter.model_fields, "step"])
    try:
        parameter = validate(Parameter, values)
        return parameter if step is None else _stepped(parameter, step)
    except UserError as error:
        raise UserError(f"space.{name}: {str(error).rstrip('.')}.") from None


def parse_tuned(name: str, definition: object) -> Parameter:
    try:
        parameter = parse_parameter(name, definition)
    except UserError as error:
        raise UserError(str(error).replace("space.", "tune.")) from None
    if not parameter.ordered or parameter.when or len({*(parameter.choice or parameter.bounds)}) < 2:
        raise UserError(f"tune.{name} must be a range, or a list of two numbers or more, and takes no `when`.")
    return parameter


def _stepped(parameter: Parameter, step: Any) -> Parameter:
    """A range with a step is the list of its values."""
    if parameter.choice or parameter.log:
        raise UserError("step needs an int or a float range, without log")
    if type(step) not in ((int,) if parameter.int else (int, float)) or not 0 < step < math.inf:
        raise UserError(f"step is {step!r}: give a {'whole number' if parameter.int else 'number'} above zero")
    low, high, size = (Fraction(str(each)) for each in (*parameter.bounds, step))  # so that 3 × 0.1 is 0.3
    if (count := (high - low) // size + 1) > MAX_STEPS:
        raise UserError(f"step {step} gives more than {MAX_STEPS:,} values. Leave it out")
    kind = int if parameter.int else float
    return Parameter(choice=[kind(low + number * size) for number in range(count)], when=parameter.when)


def in_sampling_order(space: Mapping[str, Parameter]) -> dict[str, Parameter]:
    """The file's order, except that each parameter comes after those that decide whether it applies."""
    needs = {
        name: [other for other in space if other in parameter.when or (other in MODEL_KEYS and name not in MODEL_KEYS)]
        + [key for key in PART_KEYS if key in space and name.startswith(f"{key}_")]
        for name, parameter in space.items()
    }
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        raise UserError(f"The `when` conditions of {' and '.join(sorted(set(error.args[1])))} form a circle.") from None
    ordered: dict[str, Parameter] = {}
    while len(ordered) < len(space):
        name = next(name for name in space if name not in ordered and all(other in ordered for other in needs[name]))
        ordered[name] = space[name]
    return ordered


def definitions(tree: object, prefix: str) -> Settings:
    """The parameters under one key of `space`, by dotted name."""
    if is_definition(prefix, tree):
        return {full_name(prefix): tree}
    assert isinstance(tree, Mapping)
    return {name: each for key, node in tree.items() for name, each in definitions(node, f"{prefix}.{key}").items()}
