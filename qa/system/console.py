"""What the two command lines share: their common flags, their output and their exit codes."""

import io
import re
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from qa.system.errors import ModelError, UserError
from qa.system.files import NO_ROOM, cache_dir

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def option(metavar: str, description: str, *flags: str, **bounds: Any) -> Any:
    return typer.Option(*flags, metavar=metavar, help=description, **bounds)


def argument(metavar: str, description: str | None = None) -> Any:
    return typer.Argument(metavar=metavar, help=description)


_DATA = "squad2 (default), practice, a file, a folder with train and dev files, or a prepared corpus."
Data = Annotated[str | None, option("SRC", _DATA)]
Vectors = Annotated[
    str | None, option("SRC", "A GloVe or word2vec text file, a GloVe name, a spaCy pipeline, or none.")
]
Assignments = Annotated[list[str] | None, option("KEY=VALUE", "Change a setting, by its dotted name.", "--set")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an output that this command did not write.")]


def new_app(description: str) -> typer.Typer:
    return typer.Typer(
        help=description,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def printable(text: str) -> str:
    """Text that a terminal shows and does not obey."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def say(line: str) -> None:
    print(printable(line), flush=True)


def warn(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def fail(message: object, code: int) -> NoReturn:
    warn(f"error: {message}")
    sys.exit(code)


def require_page(flag: str, path: Path) -> None:
    """So that a slip cannot overwrite a file of data."""
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise UserError(f"{flag} {path} must name a file that ends in .html.")


def explained(error: OSError) -> str:
    """For a full disk, with the folder and a remedy."""
    if error.errno not in NO_ROOM:
        return f"{error.filename}: {error.strerror}." if error.filename else str(error)
    folder = Path(error.filename).absolute().parent if error.filename else None
    where = folder or f"the output's folder, the cache ({cache_dir()}) or {tempfile.gettempdir()}"
    cached = folder and folder.is_relative_to(cache_dir())
    other = "set QA_CACHE to a folder on another disk" if cached else "write to another disk"
    return f"There is no space left in {where}. Free some there, or {other}, and repeat the command."


def run(app: typer.Typer, name: str) -> None:
    """Exit with 2 for the user's mistake and with 1 for a failure of the machine, each with one message."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # an answer may not fit the terminal's encoding
    flags = [word.partition("=")[0] for word in sys.argv[1:]]
    for flag in ("--data", "--vectors", "--output"):
        if flags.count(flag) > 1:
            warn(f"{flag} is given {flags.count(flag)} times, and only the last one is used.")
    try:
        app(prog_name=name)
    except UserError as error:
        fail(error, 2)
    except ModelError as error:
        fail(error, 1)
    except (PermissionError, FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError) as error:
        fail(explained(error), 2)
    except OSError as error:
        fail(explained(error), 1)
