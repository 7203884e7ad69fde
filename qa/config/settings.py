"""Settings by dotted name, as YAML files and `--set` give them, and their validation against a config class."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from qa.system import limits
from qa.system.errors import UserError, unknown

Settings = dict[str, Any]
# The settings that hold text, at any depth of a file. YAML would read `no` as false, `007` as 7 and `1e5` as a number.
_TEXT = re.compile(
    r"(^|\.)(corpus\.language|corpus\.columns|model\.checkpoint|model\.revision|start_from)(\.|$)"
    r"|^(profiles\.\w+\.)?(data|vectors)$"
)
_ODD_SPACE = re.compile(rb"(^ *|:)(\t|\xc2\xa0)", re.MULTILINE)
_NOT_TEXT = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")


class Config(BaseModel):
    """Frozen, typed and closed to unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


ConfigT = TypeVar("ConfigT", bound=BaseModel)


class _Loader(yaml.SafeLoader):
    """Reads `1e-3` as a number, keeps keys and text settings as they are typed, and refuses a repeated key."""

    def __init__(self, text: str | bytes, setting: str) -> None:
        super().__init__(text)
        self._values = 0
        self._path = [setting]  # the key of each open node, if it has one
        self._sizes: dict[int, int] = {}  # of each finished node, with its aliases written out

    def compose_node(self, parent: Any, index: Any) -> Any:
        alias, mark, before = self.check_event(yaml.AliasEvent), self.peek_event().start_mark, self._values
        self._path.append(index.value if isinstance(index, yaml.ScalarNode) else "")
        if len(self._path) - 1 > limits.YAML_DEPTH:
            problem = f"nested past the limit of {limits.YAML_DEPTH} levels"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
        node = super().compose_node(parent, index)
        is_key = isinstance(parent, yaml.MappingNode) and index is None
        is_text = is_key or _TEXT.search(".".join(filter(None, self._path)))
        if is_text and isinstance(node, yaml.ScalarNode) and node.tag not in _NOT_TEXT:
            node = yaml.ScalarNode(self.DEFAULT_SCALAR_TAG, node.value, node.start_mark, node.end_mark)
        self._path.pop()
        self._values += self._sizes.get(id(node), limits.YAML_VALUES + 1) if alias else 1  # unfinished: it holds itself
        self._sizes[id(node)] = self._values - before
        if self._values > limits.YAML_VALUES:
            problem = f"over the limit of {limits.YAML_VALUES:,} values, with aliases written out"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return node


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)


def parse_yaml(text: str | bytes, where: object, setting: str = "") -> Any:
    """`setting` is the name whose value this is, if it is not a whole file."""
    try:
        return _Loader(text, setting).get_single_data()
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        has_odd_space = _ODD_SPACE.search(text.encode(errors="replace") if isinstance(text, str) else text)
        remedy = " Replace its tabs and no-break spaces with plain spaces." if has_odd_space else ""
        raise UserError(f"{where}{line}: {error.problem}.{remedy}") from error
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
    """`--set KEY=VALUE` flags. Values are YAML, but plain text needs no quotes, even around `#` or `: `."""
    settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise UserError(f"--set takes KEY=VALUE, not {assignment!r}.")
        key, value = key.strip(), value.strip()
        is_plain = _TEXT.search(key) and value not in ("", "null", "~") and not value.startswith((*"[{'", '"'))
        settings[key] = value if is_plain else parse_yaml(value, f"--set {key}", key)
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
        if problem["type"] == "string_type" and isinstance(problem["input"], int | float):
            raise UserError(f"{name} is {problem['input']!r}: it should be text, so put it in quotes.") from None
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
