"""Adding parameters, values and references to a stored search. Its space only grows, so every trial stays inside it."""

from collections.abc import Mapping
from typing import Any

from qa.config.schema import TrainConfig
from qa.config.settings import Settings
from qa.system.errors import UserError
from tuner.spec import labels
from tuner.spec.search_spec import SearchSpec
from tuner.spec.space import Parameter, is_plain

MAX_LISTED = 64  # values of an integer range that are listed, when listed values are added to it

Earlier = Mapping[int, tuple[Settings, TrainConfig]]  # the point and the config of each sampled trial, by id


def widen(old: SearchSpec, asked: SearchSpec, earlier: Earlier) -> tuple[SearchSpec, dict[int, Settings]]:
    """The wider search, and each earlier trial's point in it: with the value that it had for each new parameter."""
    space, points = dict(asked.space), {number: dict(point) for number, (point, _) in earlier.items()}
    for name, parameter in asked.space.items():
        if name in old.space:
            space[name] = _union(name, old.space[name], parameter)
            continue
        had: dict[int, Any] = {
            number: old.preset_name(point) if name == "preset" else config.settings().get(name, {})
            for number, (point, config) in earlier.items()
            if asked.applies(name, points[number])
        }
        if not all(map(is_plain, had.values())) or (name == "preset" and None in had.values()):
            raise UserError(f"{name} cannot be added to the space, because the earlier trials have no value for it.")
        if had:
            space[name] = _union(name, Parameter(choice=[*dict.fromkeys(had.values())], when=parameter.when), parameter)
        listed = {value: value for value in space[name].choice or ()}  # 0 may be listed for 0.0
        for number, value in had.items():
            points[number][name] = listed.get(value, value)
    references = asked.references | {name: _unaffected(old, asked, own) for name, own in old.references.items()}
    ordered = {number: {name: point[name] for name in space if name in point} for number, point in points.items()}
    return asked.replaced(space=space, references=references), ordered


def _unaffected(old: SearchSpec, asked: SearchSpec, own: Settings) -> Settings:
    """A reference keeps its value of a setting that was shared, and is now searched."""
    names = old.names_at(own) & old.shared.keys()
    return own | {name: value for name, value in old.given(own).items() if name in names and name in asked.space}


def _union(name: str, old: Parameter, new: Parameter) -> Parameter:
    if new.when and new.when != old.when:
        raise UserError(f"The `when` of space.{name} cannot change, because earlier trials were sampled under it.")
    if _contains(old, new):
        return old
    if new.choice and (old.choice or (old.int and old.bounds[1] - old.bounds[0] < MAX_LISTED)):
        return Parameter(choice=[*dict.fromkeys([*old.values, *new.choice])], when=old.when)
    if not (old.ordered and new.ordered):
        other = next(value for each in (old, new) for value in each.choice or () if type(value) not in (int, float))
        raise UserError(f"space.{name} cannot be a range and also hold {labels.value(other)}. List its values.")
    ends: list[Any] = [value for each in (old, new) for value in each.choice or each.bounds]
    kind = "int" if all(type(value) is int for value in ends) else "float"
    log = (old if new.choice else new).log and min(ends) > 0
    fields: dict[str, Any] = {kind: (min(ends), max(ends)), "log": log, "when": old.when}
    return Parameter(**fields)


def _contains(outer: Parameter, inner: Parameter) -> bool:
    if outer.choice and not inner.choice:
        is_listable = bool(inner.int) and inner.bounds[1] - inner.bounds[0] < MAX_LISTED
        return is_listable and all(map(outer.holds, inner.values))
    return all(map(outer.holds, inner.choice or inner.bounds))
