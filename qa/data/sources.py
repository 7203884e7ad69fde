"""What `--data` and `--vectors` name: found, downloaded if need be, and identified by content."""

import importlib.util
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from qa.data import download, practice
from qa.data.readers import READERS, layout_suffix
from qa.data.vocabulary import VOCABULARY_FILES
from qa.errors import UserError, unknown
from qa.files import file_hash, stable_hash
from qa.model_info import is_stored_model, read_verified

CORPUS_MANIFEST = "corpus.json"
WHOLE = "whole"  # in place of a split's name: one file, yet to be split
DEFAULT_DATA = "squad2"
DEFAULT_VECTORS = "en_core_web_md"
_SPLIT_NAMES = {"train": {"train", "training"}, "dev": {"dev", "valid", "validation", "val"}, "test": {"test"}}


@dataclass(frozen=True)
class DataSource:
    name: str
    identity: str
    files: dict[str, Path] = field(default_factory=dict)  # by split; none for the generated corpus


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
        label, files = "squad2", {split: file.fetch() for split, file in download.SQUAD2.items()}
    else:
        label, files = Path(name).expanduser().resolve().name, _local_files(name)
    return DataSource(label, stable_hash({split: file_hash(path) for split, path in files.items()}), files)


def _local_files(name: str | Path) -> dict[str, Path]:
    path = Path(name).expanduser()
    if not path.exists():
        raise UserError(f"--data {name} does not exist. Give squad2, practice, a file, or a folder of them.")
    return _split_files(path) if path.is_dir() else {WHOLE: path}


def _split_files(folder: Path) -> dict[str, Path]:
    visible = [path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "~"))]
    candidates = [path for path in visible if path.is_file() and layout_suffix(path) in READERS]
    exported = [path for path in candidates if layout_suffix(path) != ".xlsx"]
    if _named("train", exported) and _named("dev", exported):  # then a workbook beside them is what they came from
        candidates = exported
    files = {}
    for split in _SPLIT_NAMES:
        found = _named(split, candidates)
        if len(found) > 1:
            raise UserError(f"{folder} has several {split} files: {', '.join(path.name for path in found)}. Keep one.")
        if found:
            files[split] = found[0]
        elif split != "test":
            prepared = f" As a prepared corpus, it lacks {CORPUS_MANIFEST}." * (folder / "dev.words.arrow").exists()
            raise UserError(f"{folder} has no {split} file, such as {split}.json or {split}.csv.{prepared}")
    return files


def _named(split: str, paths: list[Path]) -> list[Path]:
    return [path for path in paths if _SPLIT_NAMES[split] & set(re.split("[^a-z]+", path.name.lower()))]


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
