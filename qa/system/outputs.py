"""What a command writes where the user says. It replaces only what the same command wrote, and nobody has changed.

The cache keeps a digest of each output, since a table or an official predictions file has no room for a mark.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from qa.system.errors import UserError
from qa.system.files import cache_dir, file_hash, replacing, stable_hash, write_atomically


class Output:
    """It is checked when it is made, so make it before the slow work. `writer` is a command with its flag."""

    def __init__(
        self, writer: str, path: str | Path, overwrite: bool, inputs: Iterable[str | Path] = (), folder: bool = False
    ) -> None:
        self._writer, self._path = writer, Path(path).expanduser().resolve()
        if not self._path.exists():
            return
        if not (self._path.is_dir() if folder else self._path.is_file()):
            raise UserError(f"{path} is not a {'folder' if folder else 'file'}, so `{writer}` cannot write it.")
        if any(each.exists() and each.samefile(self._path) for each in (Path(each).expanduser() for each in inputs)):
            raise UserError(f"{path} is an input of this command. Choose another name for the output.")
        empty = not (any(self._path.iterdir()) if folder else self._path.stat().st_size)
        files = _files(self._path) if folder else [self._path]
        if not (overwrite or empty or all(self._receipt(file).exists() for file in files)):
            raise UserError(
                f"{path} exists, and is not what `{writer}` wrote there. Choose another name, or add --overwrite."
            )

    def write(self, data: bytes) -> None:
        write_atomically(self._path, data)
        self._remember([self._path])

    @contextmanager
    def filled(self) -> Iterator[Path]:
        """A folder to fill. Nothing is replaced unless the block ends without an error."""
        with replacing(self._path) as folder:
            yield folder
            written = [self._path / file.relative_to(folder) for file in _files(folder)]
        self._remember(written)

    def _remember(self, files: list[Path]) -> None:
        with suppress(OSError):  # without a cache, the next command asks for --overwrite
            for file in files:
                write_atomically(self._receipt(file), b"")

    def _receipt(self, file: Path) -> Path:
        return cache_dir() / "outputs" / stable_hash(self._writer, file.name, file_hash(file))[:32]


def _files(folder: Path) -> Iterator[Path]:
    return (file for file in folder.rglob("*") if file.is_file() and file.parent.name != "__pycache__")
