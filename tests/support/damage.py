"""Ways in which one file of a stored folder gets damaged."""

import shutil


def _zero(path, other, at):
    """The first byte that it replaces is not zero already."""
    data = path.read_bytes()
    start = max(0, len(data[: int(at * len(data)) + 1].rstrip(b"\0")) - 1)
    path.write_bytes(data[:start] + bytes(len(data[start : start + 64])) + data[start + 64 :])


DAMAGES = {  # each takes the file, another of its kind, and a place in it from 0 to 1
    "remove": lambda path, other, at: path.unlink(),
    "truncate": lambda path, other, at: path.write_bytes(path.read_bytes()[: int(at * path.stat().st_size)]),
    "zero": _zero,
    "double": lambda path, other, at: path.write_bytes(2 * path.read_bytes()),
    "overwrite": lambda path, other, at: path.write_bytes(other.read_bytes()),
    "copy": lambda path, other, at: shutil.copy(path, path.with_stem(f"{path.stem} copy")),
}


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}
