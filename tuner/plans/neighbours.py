"""The search's space as geometry: the preset's place in it, and points near a given one."""

import random
from typing import Any

from qa.config.settings import Settings
from tuner.spec.search_spec import SearchSpec
from tuner.spec.space import MODEL_KEYS, Parameter


def preset_point(spec: SearchSpec) -> Settings:
    """The values that the searched settings would have if they were not searched, or the nearest in the space.

    It lacks any setting of which the preset says nothing, and a search over presets or models has none.
    """
    known = {} if spec.space.keys() & MODEL_KEYS else spec.settings_at({})
    values = {name: each.nearest(known[name]) for name, each in spec.varied.items() if name in known}
    return {name: value for name, value in values.items() if spec.space[name].holds(value)}


def near(spec: SearchSpec, point: Settings, spread: float, rng: random.Random) -> Settings:
    """A number moves by about `spread` of its range. Any other value is drawn afresh with that probability."""

    def moved(name: str, parameter: Parameter) -> Any:
        if name in point and parameter.ordered and spread:
            return parameter.at(rng.gauss(parameter.position(point[name]), spread))
        return point[name] if name in point and rng.random() >= spread else parameter.draw(rng)

    return spec.sample(moved)


def coordinates(spec: SearchSpec, point: Settings) -> list[float]:
    """A number runs from 0 to 1, and other choices lie 0.5 apart. A setting that is absent lies in the middle."""
    found: list[float] = []
    for name, parameter in spec.varied.items():
        if parameter.ordered:
            found.append(parameter.position(point[name]) if name in point else 0.5)
        else:
            found += [0.125**0.5 * (name in point and point[name] == value) for value in parameter.values]
    return found
