"""The exceptions that commands show as one message, without a traceback."""

import importlib.util
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from qa.runtime.errors import UserError as UserError
from qa.system import hints


class ModelError(RuntimeError):
    """A model broke its contract while it ran. Commands print the message and exit with 1."""


@contextmanager
def located(where: object) -> Iterator[None]:
    """Puts a file's name or a line's number before the message of a `UserError`."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{where}: {error}") from error


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """An error that offers the name that was probably meant, or else the choices."""
    hint = hints.for_setting if kind == "setting" else hints.for_name
    return UserError(f"Unknown {kind} {name!r}. {hint(name, list(known))}")


def require_extra(what: str, extra: str, *packages: str) -> None:
    if not all(map(importlib.util.find_spec, packages)):
        raise UserError(f"{what} needs more packages. In qa-tuner's folder, run: pip install '.[{extra}]'")


def summary_of(error: BaseException) -> str:
    """Its type and its first line."""
    return f"{type(error).__name__}: {next(iter(str(error).splitlines()), '')}"[:300]
