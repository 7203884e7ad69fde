"""A search carries its corpus, so that the folder alone is enough to resume it anywhere."""

from functools import partial
from pathlib import Path

import numpy as np

from qa.data.corpus import Corpus
from qa.data.partition import sample_of, without_held_out
from qa.data.sources import CORPUS_MANIFEST
from qa.scoring.metrics import abstain_floor
from qa.system.errors import UserError
from qa.system.files import cache_dir, open_cached
from tuner.history.record import QuestionSet, SearchRecord
from tuner.spec.options import Options
from tuner.storage.folder import Folder, LocalFolder

DIRECTORY = "corpus"


def store_corpus(folder: Folder, corpus: Corpus) -> None:
    files = [path for path in corpus.folder.iterdir() if path.suffix in (".arrow", ".npy")]
    for path in [*files, corpus.folder / CORPUS_MANIFEST]:
        folder.put(f"{DIRECTORY}/{path.name}", path)


def open_corpus(folder: Folder, fingerprint: str) -> Corpus:
    """In place on a disk; from a bucket, through this machine's cache, which it reaches once."""
    if isinstance(folder, LocalFolder):
        corpus = Corpus(folder.path / DIRECTORY)
    else:
        corpus = open_cached(cache_dir() / "corpora" / fingerprint, partial(_fetch, folder), Corpus)
    if corpus.info.fingerprint != fingerprint:
        raise UserError(f"The dataset has changed: {folder}/{DIRECTORY} is not the corpus that the search began with.")
    return corpus


def inputs_of(folder: Folder, record: SearchRecord) -> dict[str, str]:
    """The `data` and `vectors` that give its corpus again. Once those have moved, that is the search's own copy."""
    paths = [Path(source) for source in record.inputs.values() if Path(source).is_absolute()]
    if isinstance(folder, LocalFolder) and not all(path.exists() for path in paths):
        return {"data": str(folder.path / DIRECTORY)}
    return record.inputs


def _fetch(folder: Folder, path: Path) -> None:
    for name in folder.list(DIRECTORY):
        (path / name).write_bytes(folder.read(f"{DIRECTORY}/{name}") or b"")
    try:
        Corpus(path)
    except UserError as error:  # the fault is in the bucket, not in this copy
        raise UserError(str(error).replace(str(path), f"{folder}/{DIRECTORY}")) from error


def question_sets(corpus: Corpus, options: Options) -> dict[str, np.ndarray]:
    """Indices into dev. Without a test file or folds, some articles are held out of all selection."""
    selection = without_held_out(corpus.dev, 0 if corpus.info.has_test or corpus.info.folds else options.held_out)
    return {"selection": selection, "sample": sample_of(corpus.dev, selection, options.dev_sample)}


def summarise_questions(corpus: Corpus, options: Options) -> dict[str, QuestionSet]:
    gold = {name: [corpus.dev.answers[row] for row in rows] for name, rows in question_sets(corpus, options).items()}
    scoring = corpus.info.scoring
    return {name: QuestionSet(count=len(own), floor=abstain_floor(own, scoring)) for name, own in gold.items()}
