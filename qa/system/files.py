"""Atomic writes, versioned manifests and checksums, shared by every stored format."""

import errno
import hashlib
import json
import os
import shutil
import uuid
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from qa.system.errors import UserError

T = TypeVar("T")
NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


def cache_dir() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("QA_CACHE") or home / "qa-tuner").expanduser().resolve()


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stable_hash(*parts: object) -> str:
    """A digest of JSON-like values that is the same in every process and version."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def derive_seed(*parts: object) -> int:
    return int(stable_hash(*parts)[:8], 16)


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A hidden name beside `path`, for a file or folder; whatever is still there on exit is removed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield temporary
    except OSError as error:
        if error.errno in NO_ROOM:
            error.filename = str(path)  # a failed write names no file
        raise
    finally:
        if temporary.is_dir():
            shutil.rmtree(temporary)
        temporary.unlink(missing_ok=True)


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """An empty folder to fill. Only when it is whole do its files take their places in `folder`, beside any others."""
    existed = folder.is_dir()
    with staged(folder / "new" if existed else folder) as temporary:
        temporary.mkdir()
        yield temporary
        if not existed:
            temporary.rename(folder)
            return
        for file in sorted(temporary.rglob("*"), key=lambda file: file.suffix == ".json"):  # manifests last
            if file.is_file():
                target = folder / file.relative_to(temporary)
                target.parent.mkdir(parents=True, exist_ok=True)
                _keep_permissions(target, file)
                file.replace(target)


def _keep_permissions(old: Path, new: Path) -> None:
    with suppress(OSError):  # there is no old file, or the file system has no permissions
        shutil.copymode(old, new)
        os.chown(new, -1, old.stat().st_gid)


def open_cached(path: Path, fill: Callable[[Path], None], open_folder: Callable[[Path], T]) -> T:
    """The folder, opened. It is filled once however many processes ask, and again if it has been damaged since."""
    with suppress(UserError):
        return open_folder(path)
    with staged(path) as temporary, FileLock(path.with_suffix(".lock")):
        with suppress(UserError):  # another process may have filled it meanwhile
            return open_folder(path)
        temporary.mkdir()
        fill(temporary)
        with staged(path) as damaged, suppress(FileNotFoundError):
            path.rename(damaged)
        temporary.rename(path)
    return open_folder(path)


def write_atomically(path: Path, data: bytes) -> None:
    with staged(path) as temporary:
        with temporary.open("wb") as file:
            _keep_permissions(path, temporary)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)


def json_bytes(value: Any) -> bytes:
    return json.dumps(value, indent=1, ensure_ascii=False).encode() + b"\n"


def parse_manifest(data: bytes | str, where: object, version: int) -> dict[str, Any]:
    """The fields of a manifest whose `format_version` is at most `version`."""
    try:
        manifest = json.loads(data)
        found = int(manifest["format_version"])
    except (ValueError, TypeError, KeyError) as error:
        raise UserError(f"{where} is damaged: it is not JSON with a format_version.") from error
    if found > version:
        raise UserError(
            f"{where} has format version {found}, newer than the {version} that this release reads. Upgrade qa-tuner."
        )
    return dict(manifest)


def read_manifest(path: Path, kind: str, version: int) -> dict[str, Any]:
    if not path.is_file():
        raise UserError(f"{path.parent} is not a {kind}: it has no {path.name}.")
    return parse_manifest(path.read_bytes(), path, version)


def checksum(data: bytes) -> str:
    return f"{zlib.crc32(data):08x}"


def file_checksum(path: Path) -> str:
    total = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            total = zlib.crc32(block, total)
    return f"{total:08x}"


def write_manifest(path: Path, manifest: Mapping[str, Any]) -> None:
    """With the checksums of the files beside it, so it is written last."""
    checksums = {file.name: file_checksum(file) for file in sorted(path.parent.iterdir())}
    path.write_bytes(json_bytes({**manifest, "checksums": checksums}))


def verify(folder: Path, checksums: Mapping[str, str]) -> None:
    """`checksums` are by file name. An empty one asks only that the file is there."""
    for name, expected in checksums.items():
        if not (folder / name).is_file():
            raise UserError(f"{folder / name} is missing. Restore it from a copy.")
        if expected and file_checksum(folder / name) != expected:
            raise UserError(f"{folder / name} is damaged: its checksum is wrong. Restore it from a copy.")
