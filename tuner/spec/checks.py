"""Everything that can be wrong with a search and can be told before it starts."""

import random
from collections.abc import Container
from typing import Any

from qa.config.resolve import may_be_null, misplaced
from qa.config.schema import TrainConfig
from qa.config.settings import Settings, validate
from qa.pretrained.start import refuse_nothing_to_score
from qa.system.errors import UserError, located
from tuner.spec.options import Options
from tuner.spec.search_spec import SearchSpec
from tuner.spec.space import MODEL_KEYS, Parameter

MAX_EVALUATIONS = 10_000
_TRIES = 200
_SAME_FOR_ALL = ("budget", "epochs", "seed", "corpus.", "graphs")


def check_spec(spec: SearchSpec) -> None:
    check_names(spec)
    if "budget" not in spec.shared:
        raise UserError("A search needs a budget, which is the examples that a finished trial has seen, or epochs.")
    validate(TrainConfig, {name: spec.shared[name] for name in ("budget", "seed") if name in spec.shared})
    for name, own in spec.references.items():
        try:
            refuse_nothing_to_score(spec.config(own))
        except UserError as error:
            raise UserError(f"Reference {name!r}: {error}") from None
    if example_points(spec) and not spec.is_trained({}):
        raise UserError("With train: false at the top level there is nothing to search. Set it in a reference.")
    for own in representatives(spec):
        for name in spec.tuned_for(own):
            with located(f"tune.{name}"):
                spec.config(own | {name: spec.scale(name, own).value(0)})
    if spec.budget // (spec.options.eval_every or spec.budget) > MAX_EVALUATIONS:
        raise UserError(
            f"eval_every {spec.options.eval_every} gives more than {MAX_EVALUATIONS:,} evaluations a trial."
        )


def check_names(spec: SearchSpec) -> None:
    for name in spec.space.keys() & MODEL_KEYS:
        if not spec.space[name].choice or None in spec.space[name].values:
            raise UserError(f"space.{name} must be a list of names.")
    everyone, known, searchable = spec.models, spec.names_at(*spec.kinds), spec.names_at(*spec.sampled_kinds)
    conditions = [name for parameter in spec.space.values() for name in parameter.when]
    search_keys = {*Options.model_fields, "space", "references", "tune", "profiles", "data", "vectors"}
    for name in spec.shared:
        if name not in known:
            section = name.partition(".")[0]
            raise misplaced(
                name if section in ("model", "optimizer", "corpus") else section, everyone[0], search_keys | known
            )
        if spec.shared[name] is None and not any(may_be_null(model, name) for model in everyone):
            raise UserError(f"{name} has no value, and cannot be null.")
    for name in [*spec.space, *conditions]:
        if name not in searchable:
            raise misplaced(name, spec.model_of(spec.sampled_kinds[0]), searchable)
    for name in spec.tune:
        if name not in known:
            raise misplaced(name, everyone[0], known)
    for name in [*spec.space, *spec.tune, *(name for own in spec.references.values() for name in own)]:
        if name.startswith(_SAME_FOR_ALL):
            raise UserError(f"{name} is the same for all trials, so that they compare fairly. Set it at the top level.")
    for name in spec.space.keys() & {"start_from", "train"}:
        raise UserError(f"{name} cannot be searched. Add a reference for each of its values.")


def refuse_twins(spec: SearchSpec, stored: Container[str] = ()) -> None:
    """Two references that are one model would be compared with each other. A pair that is `stored` already may stay."""
    first: dict[str, str] = {}
    for name, own in spec.references.items():
        config = spec.config(own)
        twin = first.setdefault(config.model_dump_json(exclude=None if config.train else {"optimizer"}), name)
        if twin != name and not (twin in stored and name in stored):
            raise UserError(
                f"The references {twin!r} and {name!r} are the same model: all their settings are equal. "
                "Change one, or remove it."
            )


def example_points(spec: SearchSpec) -> list[Settings]:
    """Possible points that between them use every choice, and both ends of every float range.

    A value that is impossible in some combinations is fine, since those are never launched. One that is impossible in
    all is a mistake.
    """
    rng = random.Random(0)
    points = []
    for name, parameter in spec.varied.items():
        # Inside an integer range, impossible values are expected: not every number of heads divides a width.
        values: list[Any] = [*(parameter.choice or ())]
        if parameter.float:  # a draw from between the ends shows up a setting that takes whole numbers only
            values = [*parameter.float, parameter.draw(rng)]
        points += [_possible_point(spec, name, fixed, rng) for fixed in [{name: value} for value in values] or [{}]]
    return points


def representatives(spec: SearchSpec) -> list[Settings]:
    return [*spec.references.values(), *example_points(spec)]


def spread_points(spec: SearchSpec, count: int) -> list[Settings]:
    """Up to `count` possible points that use each parameter's values about equally."""
    rng, points = random.Random(0), list[Settings]()

    def least_used(name: str, parameter: Parameter) -> Any:
        used = [point[name] for point in points if name in point]
        return min((parameter.draw(rng) for _ in range(16)), key=used.count)

    for _ in range(_TRIES if spec.space else 0):
        if len(points) < count and (point := spec.sample(least_used)) not in points and spec.is_possible(point):
            points.append(point)
    return points or example_points(spec)[:count]


def _possible_point(spec: SearchSpec, name: str, fixed: Settings, rng: random.Random) -> Settings:
    problem = UserError(f"space.{name} is never sampled: its `when` does not hold for any trial.")
    for _ in range(_TRIES):
        point = spec.draw(rng, fixed)
        if name in point:
            try:
                spec.config(point)
                return point
            except UserError as error:
                problem = error
    raise problem
