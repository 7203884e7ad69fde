"""The public surface as plain data: names, signatures, commands, flags, settings and presets."""

import dataclasses
import inspect

import typer

import qa
import qa.cli
import tuner
import tuner.cli
from qa.presets import PRESETS
from qa.resolve import resolve


def _parameters(function):
    """Each as it must be passed, such as `folder`, `*trials=None` for one that is passed by name."""
    return [
        "*" * (each.kind is each.KEYWORD_ONLY) + name + ("" if each.default is each.empty else f"={each.default!r}")
        for name, each in inspect.signature(function).parameters.items()
    ]


def names():
    found = {}
    for package in (qa, tuner):
        for name in package.__all__:
            value, key = getattr(package, name), f"{package.__name__}.{name}"
            if inspect.isclass(value) and issubclass(value, Exception):
                found[key] = [value.__base__.__name__]
                continue
            found[key] = _parameters(value)
            if inspect.isclass(value) and not dataclasses.is_dataclass(value):
                methods = [each for each in inspect.getmembers(value, inspect.isfunction) if each[0][0] != "_"]
                found |= {f"{key}.{method}": _parameters(function) for method, function in methods}
    return found


def commands():
    return {
        f"{program} {name}": [each.opts[0] + "!" * each.required for each in command.params]
        for program, app in (("qa", qa.cli.app), ("tuner", tuner.cli.app))
        for name, command in typer.main.get_command(app).commands.items()
    }


def presets():
    return {name: resolve({"preset": name}).settings() for name in PRESETS}
