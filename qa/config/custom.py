"""The user's own model or part: finding `module:factory`, its settings, and a hash of its source."""

import ast
import functools
import importlib
import importlib.util
import inspect
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import create_model

from qa.config.settings import Config
from qa.system.errors import ModelError, UserError
from qa.system.files import file_hash, stable_hash


@contextmanager
def exit_as_error() -> Iterator[None]:
    """Around the user's code, where `sys.exit(0)` would end a run as if it had finished."""
    try:
        yield
    except SystemExit as error:
        frames = traceback.extract_tb(error.__traceback__)
        last = next((frame for frame in reversed(frames) if not _is_standard(frame.filename)), frames[-1])
        raise ModelError(
            f"The model tried to exit, with {error.code!r}: `{last.line}` on line {last.lineno} of {last.filename}."
        ) from error


@contextmanager
def tried(what: str) -> Iterator[None]:
    """Around the first run of the user's code, where whatever goes wrong is a mistake in it."""
    try:
        with exit_as_error():
            yield
    except ModelError as error:
        raise UserError(f"{what}: {error}") from error
    except Exception as error:
        raise UserError(f"{what} does not run: {type(error).__name__}: {error}") from error


def _is_standard(file: str) -> bool:
    """`exit()` and argparse exit from within the standard library, below the user's own line."""
    return file.startswith(("<frozen", sysconfig.get_path("stdlib"))) and "site-packages" not in file


def load_factory(name: str) -> Callable[..., Any]:
    module, _, function = name.partition(":")
    if str(Path.cwd()) not in sys.path:  # `python -m qa` finds modules here; the console scripts must too
        sys.path.append(str(Path.cwd()))
    try:
        with exit_as_error():
            factory = getattr(importlib.import_module(module), function)
    except Exception as error:
        raise UserError(f"{name} cannot be imported: {type(error).__name__}: {error}") from error
    if not callable(factory):
        raise UserError(f"{name} is not a function or a class.")
    return factory


@functools.cache
def arguments_config(name: str, base: type[Config] = Config, prefix: str = "") -> type[Config]:
    """`base`, with one more setting for each of the factory's parameters after the first. A part has a `prefix`."""
    try:
        parameters = list(inspect.signature(load_factory(name), eval_str=True).parameters.values())
        fields: dict[str, Any] = {
            prefix + each.name: (
                Any if each.annotation is each.empty else each.annotation,
                ... if each.default is each.empty else each.default,
            )
            for each in parameters[1:]
            if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
        }
        config = create_model("Arguments", __base__=base, **fields)
    except (NameError, TypeError, ValueError, RuntimeError) as error:
        reason = str(error).splitlines()[0]
        raise UserError(f"The parameters of {name} must be plain values: {reason}") from error
    if prefix and not parameters:
        raise UserError(f"The part {name} must take `width` first, then its settings.")
    if not parameters or "name" in fields:
        raise UserError(f"The model {name} must take `inputs` first, then its settings, none of them called `name`.")
    return config


def source_path(name: str) -> Path:
    """The single file, or the top-level package, that holds the factory."""
    load_factory(name)
    top = sys.modules[name.partition(":")[0].partition(".")[0]]
    if hasattr(top, "__path__"):
        return Path(next(iter(top.__path__)))
    if top.__name__ == "__main__" or not getattr(top, "__file__", None):
        raise UserError(f"{name} must be defined in a module that other processes can import.")
    return Path(inspect.getfile(top))


def source_hash(*names: str) -> str:
    """Covers each factory's module and every module of its package that it imports, directly or not."""
    return stable_hash({module: digest for name in names for module, digest in _module_hashes(name).items()})


def _module_hashes(name: str) -> dict[str, str]:
    root, hashes, pending = source_path(name).parent, {}, [name.partition(":")[0]]
    top = pending[0].partition(".")[0]
    while pending:
        module = pending.pop()
        place = root.joinpath(*module.split("."))
        file = next((each for each in (place / "__init__.py", place.with_suffix(".py")) if each.is_file()), None)
        if file and module.partition(".")[0] == top and module not in hashes:
            hashes[module] = file_hash(file)
            pending += _imports(file, package=".".join(file.parent.relative_to(root).parts))
    return hashes


def _imports(file: Path, package: str) -> Iterator[str]:
    """Read from the text, so that it does not matter which of them have run."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
