"""From a name on the hub, or a folder, to a folder of our own in the cache."""

import functools
import re
from pathlib import Path

from qa.config.schema import Pretrained
from qa.models import library
from qa.system.download import is_offline
from qa.system.errors import UserError, located, summary_of
from qa.system.files import cache_dir, file_hash, open_cached, read_manifest, stable_hash, verify, write_manifest

RECIPE = 1  # raise it whenever the same checkpoint would give other files
ARCHITECTURE, _MANIFEST = "config.json", "pretrained.json"
# Nothing that is pickled, and no code.
_WEIGHTS = ("model*.safetensors", "model.safetensors.index.json")
_TOKENISER = ("tokenizer*.json", "vocab.*", "merges.txt", "special_tokens_map.json", "added_tokens.json", "*.model")
_WANTED = (ARCHITECTURE, *_WEIGHTS, *_TOKENISER)
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


def is_pretrained(name: str | Path) -> bool:
    """Whether this stands for a checkpoint's folder, or for `OWNER/NAME` on the hub and not for a mistyped path."""
    path = Path(name).expanduser()
    on_hub = isinstance(name, str) and _HUB_NAME.fullmatch(name) and "/" in name and not path.parent.exists()
    return bool(on_hub) or (path / ARCHITECTURE).is_file()


def fetch(source: Pretrained) -> Path:
    """Its weights, its tokeniser and `encoder.json`. A revision that is in the cache needs no network."""
    library.require()
    name, revision = source
    path = Path(name).expanduser()
    with located(name):
        if not path.exists() and not _HUB_NAME.fullmatch(name):
            raise UserError("there is no such folder, and it is not a name on the hub.")
        if not revision or not _place(revision).is_dir():
            revision = _hash_of(path, revision) if path.exists() else _commit(name, revision)

        def fill(folder: Path) -> None:
            from qa.pretrained.convert import convert, refuse_other_than_encoder

            original = path if path.exists() else _snapshot(name, revision, (ARCHITECTURE,))
            refuse_other_than_encoder(original / ARCHITECTURE)  # before the weights are downloaded
            convert(original if path.exists() else _snapshot(name, revision, _WANTED), revision, folder)
            write_manifest(folder / _MANIFEST, {"format_version": RECIPE})

        return open_cached(_place(revision), fill, _verified)


def _place(revision: str) -> Path:
    return cache_dir() / "pretrained" / stable_hash(RECIPE, revision)[:20]


def _verified(folder: Path) -> Path:
    verify(folder, read_manifest(folder / _MANIFEST, "pretrained encoder", RECIPE)["checksums"])
    return folder


def _hash_of(folder: Path, wanted: str | None) -> str:
    if not (folder / ARCHITECTURE).is_file():
        remedy = "Give it as start_from." if (folder / "model.json").is_file() else "Give what `save_pretrained` wrote."
        raise UserError(f"it is not a folder with a {ARCHITECTURE}. {remedy}")
    found = stable_hash({path.name: file_hash(path) for pattern in _WANTED for path in folder.glob(pattern)})[:40]
    if wanted not in (None, found):
        raise UserError(f"its files have changed, and are no longer those of revision {wanted}.")
    return found


@functools.cache  # so that one command sees one revision
def _commit(name: str, revision: str | None) -> str:
    return _snapshot(name, revision, (ARCHITECTURE,)).name


def _snapshot(name: str, revision: str | None, patterns: tuple[str, ...]) -> Path:
    from huggingface_hub import errors, snapshot_download, utils

    (utils.disable_progress_bars if patterns == (ARCHITECTURE,) else utils.enable_progress_bars)()
    try:
        return Path(
            snapshot_download(name, revision=revision, allow_patterns=[*patterns], local_files_only=is_offline())
        )
    except Exception as error:  # the hub's library passes on whatever its HTTP and storage clients raise
        cause = error.__cause__ or error
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if is_offline():
            problem = "it is not in the cache, and QA_OFFLINE forbids downloading it. Unset that"
        elif status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
            what = f"no revision {revision} of it" if revision else "no such model"
            problem = f"the hub has {what}, or none that you may read. Check the name, run `hf auth login`"
        else:
            problem = f"it cannot be downloaded ({summary_of(cause)}). Connect to the network"
        raise UserError(f"there is no such folder, and {problem}, or give a folder that holds the model.") from error
