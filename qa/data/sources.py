"""What `--data` and `--vectors` name: found, downloaded if need be, and identified by content."""

import importlib.util
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from qa.config.model_info import is_stored_model, read_verified
from qa.data import practice
from qa.data.readers import READERS, layout_suffix
from qa.data.vocabulary import VOCABULARY_FILES
from qa.system import download
from qa.system.errors import UserError, located, unknown
from qa.system.files import file_hash, stable_hash

CORPUS_MANIFEST = "corpus.json"
WHOLE = "whole"  # in place of a split's name: one file, yet to be split
DEFAULT_DATA = "squad2"
DEFAULT_VECTORS = "en_core_web_md"
_SPLIT_NAMES = {
    "train": {"train", "training", "trainval"},
    "dev": {"dev", "valid", "validation", "val"},
    "test": {"test"},
}
_SHARD = re.compile(r"\d+-of-(\d+)(-[0-9a-f]{8,})?|(?<!\d)00\d+")


@dataclass(frozen=True)
class DataSource:
    name: str
    identity: str
    files: dict[str, list[Path]] = field(default_factory=dict)  # each split's shards; none if it is generated


@dataclass(frozen=True)
class VectorSource:
    name: str
    identity: str
    path: Path | None = None  # a text file, a spaCy pipeline's folder, or a stored model
    member: str | None = None


def is_prepared(data: str | Path | None) -> bool:
    return data is not None and (Path(data).expanduser() / CORPUS_MANIFEST).is_file()


def refuse_missing(data: str | Path | None, vectors: str | Path | None) -> None:
    """The checks that need no download, for callers with slow work to do before they prepare."""
    if data is not None and data not in ("squad2", "practice") and not is_prepared(data):
        _local_files(data)
    known = vectors is None or vectors in download.GLOVE or vectors in download.PIPELINES
    if not known and not is_prepared(data) and not Path(str(vectors)).expanduser().is_file():
        find_vectors(str(vectors))


def find_data(name: str | Path) -> DataSource:
    if name == "practice":
        return DataSource("practice", f"practice-{practice.VERSION}")
    if name == "squad2":
        label, files = "squad2", {split: [file.fetch()] for split, file in download.SQUAD2.items()}
    else:
        label, files = Path(name).expanduser().resolve().name, _local_files(name)
    hashes = {split: " ".join(map(file_hash, paths)) for split, paths in files.items()}
    return DataSource(label, stable_hash(hashes), files)


def _local_files(name: str | Path) -> dict[str, list[Path]]:
    path = Path(name).expanduser()
    if not path.exists():
        raise UserError(f"--data {name} does not exist. Give squad2, practice, a file, or a folder of them.")
    return _split_files(path) if path.is_dir() else {WHOLE: [path]}


def _split_files(folder: Path) -> dict[str, list[Path]]:
    """The folder's own files; failing those, the ones a level down, where published data sets keep them."""
    for pattern in ("*", "*/*"):
        names = [path.relative_to(folder) for path in sorted(folder.glob(pattern)) if path.is_file()]
        visible = [name for name in names if not any(part.startswith((".", "~")) for part in name.parts)]
        found = _by_split(name for name in visible if layout_suffix(name) in READERS)
        exported = _by_split(name for name in visible if layout_suffix(name) in READERS.keys() - {".xlsx"})
        if {"train", "dev"} <= exported.keys() or exported.keys() == found.keys():
            found = exported  # a workbook beside them is what they came from
        if "train" in found:
            with located(folder):
                return {split: [folder / name for name in _shards(split, each)] for split, each in found.items()}
    if (folder / "dev.words.arrow").exists():
        raise UserError(f"{folder} has no train file. As a prepared corpus, it lacks {CORPUS_MANIFEST}.")
    raise UserError(f"{folder} has no train file, such as train.json or train.csv.")


def _by_split(names: Iterable[Path]) -> dict[str, list[Path]]:
    """A file belongs to the first split that it names, so `train_val.csv` is train alone."""
    found: dict[str, list[Path]] = {split: [] for split in _SPLIT_NAMES}
    for name in names:
        words = set(re.split("[^a-z]+", str(name).lower()))
        if split := next((split for split, known in _SPLIT_NAMES.items() if words & known), None):
            found[split].append(name)
    return {split: each for split, each in found.items() if each}


def _shards(split: str, names: list[Path]) -> list[Path]:
    """Several files are one split if their names differ only in a shard's number."""
    if len({_SHARD.sub(r"#\1", str(name)) for name in names}) > 1:
        raise UserError(
            f"it has several {split} files: {', '.join(map(str, names))}. If they are parts of one, name them as "
            f"{split}-1-of-{len(names)}{layout_suffix(names[0])} and so on. Otherwise move the others away."
        )
    if (shard := _SHARD.search(names[0].name)) and shard[1] and int(shard[1]) != len(names):
        raise UserError(f"{names[0]} is one of {int(shard[1])} shards, but it has {len(names)} of them.")
    return names


def find_vectors(name: str | Path) -> VectorSource:
    name, path = str(name), Path(name).expanduser()
    if name == "none":
        return VectorSource("none", "none")
    if path.is_file():
        return VectorSource(path.name, file_hash(path), path)
    if is_stored_model(path):
        vectors = read_verified(path).vectors
        return VectorSource(vectors, stable_hash([file_hash(path / name) for name in VOCABULARY_FILES]), path)
    if path.is_dir():
        return _pipeline(path.resolve().name, path)
    if name in download.GLOVE:
        archive = download.GLOVE[name]
        return VectorSource(name, f"{archive.checksum}/{name}", archive.fetch(), f"{name}.txt")
    if name.isidentifier() and (package := importlib.util.find_spec(name)) and package.origin:
        return _pipeline(name, Path(package.origin).parent)
    if name in download.PIPELINES:
        return _pipeline(name, download.PIPELINES[name].unpack() / name)
    if re.fullmatch(r"\w+|glove[.\w]*d", name):
        raise unknown("vectors", name, ["none", *download.GLOVE, *download.PIPELINES])
    raise UserError(f"--vectors {name} does not exist.")


def _pipeline(name: str, folder: Path) -> VectorSource:
    """An installed pipeline keeps its data one folder down."""
    tables = [*folder.glob("vocab/vectors"), *sorted(folder.glob("*/vocab/vectors"))]
    if not tables:
        raise UserError(f"--vectors {name} is not a spaCy pipeline: {folder} has no vocab/vectors.")
    vocab = tables[0].parent
    identity = stable_hash([file_hash(path) for path in (vocab / "vectors", vocab / "key2row") if path.is_file()])
    return VectorSource(name, identity, vocab.parent)


SourceT = TypeVar("SourceT", DataSource, VectorSource)


def find_or_stand_in(
    find: Callable[[str | Path], SourceT], given: str | Path | None, default: str, stand_in: str | None
) -> tuple[SourceT, list[str]]:
    """The source that the user named; else the default; else its stand-in, with a notice that says so."""
    try:
        return find(default if given is None else given), []
    except download.UnavailableError as error:
        if given is not None or stand_in is None:
            raise
        return find(stand_in), [f"Using {stand_in} in place of the default {default}: {error}"]
