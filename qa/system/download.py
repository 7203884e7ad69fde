"""Public files, downloaded once and checked."""

import hashlib
import io
import os
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from qa.system.errors import UserError
from qa.system.files import cache_dir, staged

TRIES = 10
PAUSE_SECONDS = 1.0  # before the second try; it doubles, up to half a minute


class UnavailableError(UserError):
    """A download that is forbidden or did not succeed."""


def is_offline() -> bool:
    return os.environ.get("QA_OFFLINE", "0") not in ("", "0")


@dataclass(frozen=True)
class Download:
    url: str
    checksum: str

    def fetch(self) -> Path:
        """The file in the cache. It gets its name only once the checksum is right."""
        path = cache_dir() / "downloads" / self.url.rpartition("/")[2]
        if path.is_file():
            return path
        if is_offline():
            raise UnavailableError(f"{path.name} is not in the cache, and QA_OFFLINE forbids downloading it.")
        partial = cache_dir() / "unfinished-downloads" / path.name
        for folder in (path.parent, partial.parent):
            folder.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{partial}.lock"):
            if not path.is_file():
                self._complete(partial)
                partial.replace(path)
        return path

    def _complete(self, partial: Path) -> None:
        """With nothing received, the machine is probably offline, and is told so at once."""
        from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential
        from urllib3.exceptions import HTTPError

        faults = (OSError, HTTPError)
        partial.touch()
        retrying = Retrying(
            retry=retry_if_exception(lambda error: isinstance(error, faults) and partial.stat().st_size > 0),
            stop=stop_after_attempt(TRIES),
            wait=wait_exponential(PAUSE_SECONDS, max=30),
            reraise=True,
        )
        try:
            retrying(self._append_rest, partial)
        except faults as error:
            kept = " The next try goes on from where this one stopped." if partial.stat().st_size else ""
            raise UnavailableError(f"{self.url} cannot be downloaded ({type(error).__name__}).{kept}") from error
        algorithm, _, wanted = self.checksum.partition(":")
        with partial.open("rb") as file:
            found = hashlib.file_digest(file, algorithm).hexdigest()
        if found != wanted:
            partial.unlink()
            raise UnavailableError(f"{self.url} does not have the checksum {self.checksum}.")

    def _append_rest(self, partial: Path) -> None:
        import smart_open.http
        from tqdm import tqdm

        with smart_open.http.open(self.url, "rb", timeout=30) as source, partial.open("ab") as file:
            try:
                if file.tell():
                    source.seek(file.tell())
            except io.UnsupportedOperation:  # this server only ever sends a whole file
                file.truncate(0)
                return self._append_rest(partial)
            total = max(0, getattr(source, "content_length", 0))
            with tqdm.wrapattr(file, "write", total=total, initial=file.tell(), desc=partial.name) as shown:
                return shutil.copyfileobj(source, shown)

    def unpack(self) -> Path:
        """The folder that the zip file unpacks to."""
        archive = self.fetch()
        folder = archive.with_suffix("")
        if not folder.is_dir():
            with staged(folder) as temporary, zipfile.ZipFile(archive) as contents:
                contents.extractall(temporary)
                if not folder.is_dir():
                    temporary.rename(folder)
        return folder


_SQUAD = "https://rajpurkar.github.io/SQuAD-explorer/dataset"
SQUAD2 = {
    "train": Download(f"{_SQUAD}/train-v2.0.json", "md5:62108c273c268d70893182d5cf8df740"),
    "dev": Download(f"{_SQUAD}/dev-v2.0.json", "md5:246adae8b7002f8679c027697b0b7cf8"),
}

_GLOVE_6B = Download(
    "https://nlp.stanford.edu/data/glove.6B.zip",
    "sha256:617afb2fe6cbd085c235baf7a465b96f4112bd7f7ccb2b2cbd649fed9cbcf2fb",
)
GLOVE = {f"glove.6B.{width}d": _GLOVE_6B for width in (50, 100, 200, 300)} | {
    "glove.840B.300d": Download(
        "https://nlp.stanford.edu/data/glove.840B.300d.zip",
        "sha256:c06db255e65095393609f19a4cfca20bf3a71e20cc53e892aafa490347e3849f",
    )
}

PIPELINES = {
    name: Download(
        f"https://github.com/explosion/spacy-models/releases/download/{name}-3.8.0/{name}-3.8.0-py3-none-any.whl",
        f"sha256:{checksum}",
    )
    for name, checksum in {
        "en_core_web_md": "5e6329fe3fecedb1d1a02c3ea2172ee0fede6cea6e4aefb6a02d832dba78a310",
        "en_core_web_lg": "293e9547a655b25499198ab15a525b05b9407a75f10255e405e8c3854329ab63",
    }.items()
}
