"""The exceptions that commands show as one message, without a traceback."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UserError(Exception):
    """A mistake in a command, a setting or a file. Commands print its message alone and exit with 2."""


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
    """An error that offers the nearest known name, or all of them when none is near."""
    names = sorted(known)
    same_ending = [candidate for candidate in names if candidate.rpartition(".")[2] == name.rpartition(".")[2]]
    nearest = same_ending or difflib.get_close_matches(name, names, n=1, cutoff=0.5)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."
    return UserError(f"Unknown {kind} {name!r}. {hint}")


def summary_of(error: BaseException) -> str:
    """Its type and its first line."""
    return f"{type(error).__name__}: {next(iter(str(error).splitlines()), '')}"[:300]
