"""Settings by dotted name, as YAML files and `--set` give them, and their validation against a config class."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from qa import limits
from qa.errors import UserError, unknown

Settings = dict[str, Any]


class Config(BaseModel):
    """Frozen, typed and closed to unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


ConfigT = TypeVar("ConfigT", bound=BaseModel)


class _Loader(yaml.SafeLoader):
    """Reads `1e-3` as a number, and refuses a repeated key where PyYAML would keep the last."""

    def __init__(self, text: str | bytes) -> None:
        super().__init__(text)
        self._depth = self._values = 0
        self._sizes: dict[int, int] = {}  # of each finished node, with its aliases written out

    def compose_node(self, parent: Any, index: Any) -> Any:
        alias, mark, before = self.check_event(yaml.AliasEvent), self.peek_event().start_mark, self._values
        self._depth += 1
        if self._depth > limits.YAML_DEPTH:
            raise yaml.MarkedYAMLError(
                problem=f"nested past the limit of {limits.YAML_DEPTH} levels", problem_mark=mark
            )
        node = super().compose_node(parent, index)
        self._depth -= 1
        self._values += self._sizes.get(id(node), limits.YAML_VALUES + 1) if alias else 1  # unfinished: it holds itself
        self._sizes[id(node)] = self._values - before
        if self._values > limits.YAML_VALUES:
            problem = f"over the limit of {limits.YAML_VALUES:,} values, with aliases written out"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                continue
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return node


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)


def parse_yaml(text: str | bytes, where: object) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{where}{line}: {error.problem}.") from error
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{where} is not UTF-8 YAML: {str(error).splitlines()[0]}.") from error


def read_yaml(path: Path) -> Settings:
    if not path.is_file():
        raise UserError(f"{path}: no such file.")
    if path.stat().st_size > limits.YAML_BYTES:
        raise UserError(f"{path} is over the limit of {limits.YAML_BYTES:,} bytes for a file of settings.")
    document = parse_yaml(path.read_bytes(), path)
    if not isinstance(document, dict):
        raise UserError(f"{path} must hold `name: value` lines.")
    return document


def parse_assignments(assignments: Iterable[str]) -> Settings:
    """`--set KEY=VALUE` flags. Values are YAML."""
    settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise UserError(f"--set takes KEY=VALUE, not {assignment!r}.")
        settings[key.strip()] = parse_yaml(value, f"--set {key}")
    return settings


def flatten(tree: Mapping[Any, Any], prefix: str = "") -> Settings:
    """Nested mappings as dotted names. `model: NAME` and `optimizer: NAME` are short for their `.name`."""
    flat: Settings = {}
    for key, value in tree.items():
        name = f"{prefix}{key}"
        if name.count(".") >= limits.YAML_DEPTH:
            raise UserError(f"{name[:40]}... is nested past the limit of {limits.YAML_DEPTH} levels.")
        entries = flatten(value, f"{name}.") if isinstance(value, Mapping) else {full_name(name): value}
        if repeated := entries.keys() & flat.keys():
            raise UserError(f"{min(repeated)} is given twice.")
        flat |= entries
    return flat


def full_name(name: str) -> str:
    return f"{name}.name" if name in ("model", "optimizer") else name


def nest(settings: Mapping[str, Any]) -> Settings:
    tree: Settings = {}
    for name, value in settings.items():
        *groups, leaf = name.split(".")
        node = tree
        for group in groups:
            node = node.setdefault(group, {})
            if not isinstance(node, dict):
                raise UserError(f"{group} has a value of its own, so {name} cannot be set.")
        node[leaf] = value
    return tree


def names_of(config: type[BaseModel], prefix: str = "") -> list[str]:
    """The dotted name of every setting of a config class."""
    names = []
    for name, field in config.model_fields.items():
        group = field.annotation
        if isinstance(group, type) and issubclass(group, BaseModel):
            names += names_of(group, f"{prefix}{name}.")
        else:
            names.append(f"{prefix}{name}")
    return names


def validate(config: type[ConfigT], values: Any, prefix: str = "") -> ConfigT:
    """`values` as a config, or one message about the first setting that is wrong."""
    try:
        return config.model_validate(values)
    except ValidationError as error:
        problems = error.errors()
        problem = next((each for each in problems if each["type"] == "extra_forbidden"), problems[0])
        name = (prefix + ".".join(str(part) for part in problem["loc"])).rstrip(".")
        if problem["type"] == "extra_forbidden":
            raise unknown("setting", name, names_of(config, prefix)) from None
        if problem["type"] == "missing":
            raise UserError(f"{name} must be given.") from None
        if problem["type"] == "value_error":
            raise UserError(str(problem["ctx"]["error"])) from None
        expected = "input should be `name: value` pairs" if problem["type"] == "model_type" else problem["msg"]
        raise UserError(f"{name} is {problem['input']!r}: {expected[0].lower()}{expected[1:]}.") from None


def refuse_changes(what: str, old: Mapping[str, Any], new: Mapping[str, Any], remedy: str) -> None:
    """Raise if two sets of settings differ, naming each key with its old and new value."""
    changes = [
        f"{name} was {old.get(name, 'unset')} and is now {new.get(name, 'unset')}"
        for name in {**old, **new}
        if old.get(name) != new.get(name)
    ]
    if changes:
        more = f"; and {len(changes) - 3} more" if len(changes) > 3 else ""
        raise UserError(f"{what} has changed: {'; '.join(changes[:3])}{more}. {remedy}")
