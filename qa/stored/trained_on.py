"""The fingerprints of the questions that a model was trained on, which no score of it may rest on.

A fingerprint is a question's `question_key` as a number, so it holds no text.
"""

import functools
import io
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from qa.config.model_info import FINGERPRINT, TRAINED_ON, read_model_info, read_record
from qa.config.schema import TrainConfig
from qa.data.corpus import Corpus
from qa.data.identity import question_key
from qa.data.prepare import summarise
from qa.data.sources import CORPUS_MANIFEST
from qa.data.split import Split
from qa.system.errors import UserError
from qa.system.files import cache_dir, open_cached, stable_hash, write_manifest

NONE = np.empty(0, np.uint64)


def fingerprints(pairs: Iterable[tuple[str, str]]) -> np.ndarray:
    """Of each (context, question)."""
    return np.array([int(question_key(*pair), 16) for pair in pairs], np.uint64)


@functools.lru_cache(maxsize=3)
def of_split(split: Split) -> np.ndarray:
    contexts = (split.contexts[passage] for passage in split.passage_of.tolist())
    return fingerprints(zip(contexts, split.questions["text"].to_pylist(), strict=True))


def to_bytes(seen: np.ndarray) -> bytes:
    np.save(file := io.BytesIO(), np.unique(seen))
    return file.getvalue()


def of_model(folder: Path) -> np.ndarray | None:
    """None if they are not known. A model that keeps none has them from its corpus, while that is still there."""
    info = read_model_info(folder)
    if TRAINED_ON in info.checksums:
        return np.load(folder / TRAINED_ON)
    with suppress(UserError):
        record = read_record(folder)
        cached = cache_dir().glob(f"corpora/*{record.sources[FINGERPRINT]}") if record else iter(())
        corpus = Corpus(next(cached, folder / "../corpus"))  # a search keeps its own beside its models
        if info.examples and corpus.info.label == info.data:
            return of_split(corpus.train)
    return None


def unknown(model: object) -> str:
    return f"{model} does not record which questions it was trained on, so none could be left out."


def of_starts(configs: Iterable[TrainConfig]) -> tuple[np.ndarray, list[str]]:
    """Those of every `start_from`, and a notice for each that keeps none."""
    starts = sorted({config.start_from for config in configs if config.start_from})
    found = {start: of_model(Path(start).expanduser()) for start in starts}
    known = [each for each in found.values() if each is not None]
    return np.concatenate([NONE, *known]), [unknown(start) for start, each in found.items() if each is None]


def seen_in(corpus: Corpus, seen: np.ndarray) -> dict[str, np.ndarray]:
    """For dev and test, whether each question is among those `seen`. A split with no such question is absent."""
    splits = {"dev": corpus.dev} | ({"test": corpus.test} if corpus.test else {})
    return {name: found for name, split in splits.items() if (found := np.isin(of_split(split), seen)).any()}


def unseen(corpus: Corpus, configs: list[TrainConfig]) -> tuple[Corpus, list[str]]:
    """The corpus without the dev and test questions that these runs or their starts are trained on; and notices."""
    seen, notices = of_starts(configs)
    cause = "start_from was trained on them"
    if not corpus.info.folds and any(config.train for config in configs):
        cause = f"they are also in train, or {cause}" if len(seen) else "they are also in train"
        seen = np.concatenate([seen, of_split(corpus.train)])
    if not (dropped := seen_in(corpus, seen)):
        return corpus, notices
    for name, found in dropped.items():
        if name == "dev" and found.all():
            raise UserError(f"None of the {len(found):,} dev questions can be scored: {cause}. Give other questions.")
        notices.append(f"{name}: {found.sum():,} of {len(found):,} questions are left out of all scores: {cause}.")
    kept = {name: np.flatnonzero(~found).tolist() for name, found in dropped.items()}
    fingerprint = stable_hash(corpus.info.fingerprint, kept)[:20]
    fill = functools.partial(_write_part, corpus, kept, fingerprint)
    return open_cached(cache_dir() / "corpora" / fingerprint, fill, Corpus), notices


def _write_part(corpus: Corpus, kept: dict[str, list[int]], fingerprint: str, folder: Path) -> None:
    for file in corpus.folder.iterdir():
        if file.suffix in (".arrow", ".npy") and file.name.partition(".")[0] not in kept:
            shutil.copyfile(file, folder / file.name)
    splits = {name: summary for name, summary in corpus.info.splits.items() if name not in kept}
    for name, rows in kept.items():
        if rows:
            (part := corpus.split(name).subset(np.array(rows))).save(folder, name)
            splits[name] = summarise(part, [], set())
    info = corpus.info.model_copy(update={"fingerprint": fingerprint, "splits": splits})
    write_manifest(folder / CORPUS_MANIFEST, info.model_dump())
