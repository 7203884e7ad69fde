"""Public files, downloaded once and checked."""

import os
import zipfile
from dataclasses import dataclass
from pathlib import Path

from qa.errors import UserError
from qa.files import cache_dir, staged


class UnavailableError(UserError):
    """A download that is forbidden or did not succeed."""


@dataclass(frozen=True)
class Download:
    url: str
    checksum: str

    def fetch(self) -> Path:
        """The file in the cache. It gets its name only once the checksum is right."""
        path = cache_dir() / "downloads" / self.url.rpartition("/")[2]
        if path.is_file():
            return path
        if os.environ.get("QA_OFFLINE", "0") not in ("", "0"):
            raise UnavailableError(f"{path.name} is not in the cache, and QA_OFFLINE forbids downloading it.")
        import pooch

        pooch.get_logger().setLevel("WARNING")
        downloader = pooch.HTTPDownloader(progressbar=True, timeout=(5, 60), chunk_size=1 << 16)
        try:
            pooch.retrieve(self.url, self.checksum, fname=path.name, path=path.parent, downloader=downloader)
        except ValueError as error:
            raise UnavailableError(f"{self.url} does not have the checksum {self.checksum}.") from error
        except OSError as error:
            raise UnavailableError(f"{self.url} cannot be downloaded ({type(error).__name__}).") from error
        return path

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
