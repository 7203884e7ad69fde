"""A search's folder, on disk or in a bucket. Names are relative, and a write is whole or absent.

Where a name may be a file's or a directory's, a directory's ends in a slash.
"""

import errno
import io
import os
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qsl, unquote

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_exponential

from qa.system.errors import UserError
from qa.system.files import NO_ROOM, replacing, staged, write_atomically

T = TypeVar("T")

_LASTING = (*NO_ROOM, errno.EFBIG)  # waiting frees no space
_URI_OPTIONS = {"endpoint_override", "region", "scheme", "allow_bucket_creation"}
_KEYS = "Put keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."


class Folder(ABC):
    def __init__(self, given: str, uri: str) -> None:
        self.given, self.uri = given, uri  # as the user wrote it; as any process can open it

    def __str__(self) -> str:
        return self.given

    @abstractmethod
    def read(self, name: str) -> bytes | None:
        """None if there is no such file."""

    @abstractmethod
    def write(self, name: str, data: bytes) -> None: ...

    @abstractmethod
    def delete(self, name: str) -> None: ...

    @abstractmethod
    def list(self, directory: str = "") -> Sequence[str]: ...

    @abstractmethod
    def size(self, name: str) -> int:
        """In bytes, of a file that exists."""

    def put(self, name: str, source: Path) -> None:
        """Store a file that will never change."""
        self.write(name, source.read_bytes())

    def write_table(self, name: str, table: pa.Table) -> None:
        pq.write_table(table, file := io.BytesIO())
        self.write(name, file.getvalue())

    def write_together(self, directory: str, files: Mapping[str, bytes]) -> None:
        """On a disk, none takes its place until all are written. A bucket cannot do that, but is never full."""
        for name, data in files.items():
            self.write(f"{directory}/{name}", data)

    def shrink(self, name: str, target: str, data: bytes) -> None:
        """Give up a file for a smaller one."""
        self.write(target, data)
        self.delete(name)

    def has(self, name: str) -> bool:
        directory, _, file = name.rpartition("/")
        return file in self.list(directory) if file else bool(self.list(directory))

    def copy(self, name: str, target: str) -> None:
        """Of a directory, only the files are copied."""
        if name.endswith("/"):
            files = {file: data for file in self.list(name) if (data := self.read(name + file)) is not None}
            self.write_together(target.removesuffix("/"), files)
        elif (data := self.read(name)) is not None:
            self.write(target, data)

    def move(self, name: str, target: str) -> None:
        self.copy(name, target)
        for file in self.list(name) if name.endswith("/") else [""]:
            self.delete(name + file)

    def read_many(self, names: Sequence[str]) -> Sequence[bytes | None]:
        return [self.read(name) for name in names]


class LocalFolder(Folder):
    def __init__(self, given: str) -> None:
        self.path = Path(given).expanduser().resolve()
        super().__init__(given, str(self.path))

    def read(self, name: str) -> bytes | None:
        try:
            return (self.path / name).read_bytes()
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None

    def write(self, name: str, data: bytes) -> None:
        write_atomically(self.path / name, data)

    def delete(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)

    def list(self, directory: str = "") -> Sequence[str]:
        try:
            return os.listdir(self.path / directory)  # noqa: PTH208
        except FileNotFoundError:
            return []

    def size(self, name: str) -> int:
        return (self.path / name).stat().st_size

    def put(self, name: str, source: Path) -> None:
        with staged(self.path / name) as temporary:
            try:
                temporary.hardlink_to(source)
            except OSError:
                shutil.copyfile(source, temporary)
            temporary.replace(self.path / name)

    def write_together(self, directory: str, files: Mapping[str, bytes]) -> None:
        with replacing(self.path / directory) as temporary:
            for name, data in files.items():
                write_atomically(temporary / name, data)

    def shrink(self, name: str, target: str, data: bytes) -> None:
        """On a full disk, the smaller one is written over the larger."""
        try:
            super().shrink(name, target, data)
        except OSError as error:
            if error.errno not in NO_ROOM:
                raise
            with (self.path / name).open("r+b") as file:
                file.write(data)
                file.truncate()
            self.move(name, target)

    def move(self, name: str, target: str) -> None:
        (self.path / target).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).replace(self.path / target)


class Bucket(Folder):
    """Keys come from each process's environment, so they are never part of this object."""

    def __init__(self, uri: str) -> None:
        place, _, query = uri.partition("?")
        options = dict(parse_qsl(query, keep_blank_values=True))
        if "@" in place + unquote(query) or options.keys() - _URI_OPTIONS:
            raise UserError(
                f"A bucket's URI takes no keys, no password, and no options but {', '.join(sorted(_URI_OPTIONS))}. "
                f"{_KEYS}"
            )
        super().__init__(uri, uri)
        self._root = place.partition("#")[0].removeprefix("s3://").rstrip("/")
        self._options = {name: value for name, value in options.items() if value}

    @cached_property
    def _files(self) -> Any:
        options: dict[str, Any] = dict(self._options)
        options["allow_bucket_creation"] = options.get("allow_bucket_creation") in ("true", "1")
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        if "@" in (options.setdefault("endpoint_override", endpoint) or ""):
            raise UserError(f"The endpoint in AWS_ENDPOINT_URL or AWS_ENDPOINT_URL_S3 takes no password. {_KEYS}")
        if not options["endpoint_override"] and "region" not in options:
            options["region"] = fs.resolve_s3_region(self._root.partition("/")[0])
        return fs.S3FileSystem(connect_timeout=5, request_timeout=60, **options)

    def read(self, name: str) -> bytes | None:
        try:
            with self._files.open_input_stream(f"{self._root}/{name}", compression=None) as file:
                return file.read()
        except FileNotFoundError:
            return None

    def write(self, name: str, data: bytes) -> None:
        """In a thread, where no signal raises: Arrow stores a stream that is left unwritten as an empty object."""

        def upload() -> None:
            with self._files.open_output_stream(f"{self._root}/{name}", compression=None) as file:
                file.write(data)

        with ThreadPoolExecutor(1) as pool:
            pool.submit(upload).result()

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._files.delete_file(f"{self._root}/{name}")

    def list(self, directory: str = "") -> Sequence[str]:
        selector = fs.FileSelector(f"{self._root}/{directory}".rstrip("/"), allow_not_found=True)
        return [entry.base_name for entry in self._files.get_file_info(selector)]

    def size(self, name: str) -> int:
        return self._files.get_file_info(f"{self._root}/{name}").size

    def read_many(self, names: Sequence[str]) -> Sequence[bytes | None]:
        with ThreadPoolExecutor(16) as pool:
            return list(pool.map(self.read, names))


def unwritable(folder: Folder, error: OSError) -> str:
    return f"{folder} cannot be written: {error.strerror or error}."


@contextmanager
def marked(folder: Folder | None) -> Iterator[str]:
    """The name of a new file in the folder, by which a node can tell that it sees the same one."""
    if folder is None:
        yield ""
        return
    name = f".probe-{uuid.uuid4().hex}"
    try:
        folder.write(name, b"")
    except OSError as error:
        raise UserError(unwritable(folder, error)) from error
    try:
        yield name
    finally:
        folder.delete(name)


def open_folder(place: str | Path) -> Folder:
    text = str(place)
    scheme, is_uri, rest = text.partition("://")
    if not is_uri or scheme == "file":
        return LocalFolder(rest or text)
    if scheme != "s3":
        raise UserError(f"{scheme}:// is not supported. Give a folder or an s3:// URI.")
    return Bucket(text)


def reach_folder(place: str | Path) -> Folder:
    """The folder that a user named, once it is known to answer."""
    folder = open_folder(place)
    try:
        folder.list()
    except OSError as error:
        raise UserError(f"{folder} cannot be read: {error.strerror or error}") from error
    return folder


def patiently(action: Callable[[], T], seconds: float, before_retry: Callable[[], None]) -> T:
    """Tries again while storage has a fault that may pass. `before_retry` may raise, to give up early."""
    return Retrying(
        retry=retry_if_exception(lambda error: isinstance(error, OSError) and error.errno not in _LASTING),
        stop=stop_after_delay(seconds),
        wait=wait_exponential(multiplier=0.1, max=2),
        before=lambda state: before_retry() if state.attempt_number > 1 else None,
        reraise=True,
    )(action)
