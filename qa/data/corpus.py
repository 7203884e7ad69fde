"""A prepared corpus: a folder that trials map into memory, without spaCy."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from qa.config import upgrade
from qa.config.settings import validate
from qa.data.sources import CORPUS_MANIFEST
from qa.data.split import Split
from qa.data.summary import CorpusInfo
from qa.data.vocabulary import Vocabulary
from qa.system.files import read_manifest, verify

FORMAT_VERSION = 3


class Corpus:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        manifest = read_manifest(folder / CORPUS_MANIFEST, "prepared corpus", FORMAT_VERSION)
        self.info = validate(CorpusInfo, upgrade.corpus(manifest), f"{folder / CORPUS_MANIFEST}: ")
        verify(folder, self.info.checksums)
        self.vocabulary = Vocabulary.load(folder)

    def split(self, name: str) -> Split:
        return Split.load(self.folder, name) if name == "test" else self.train if name == "train" else self.dev

    @cached_property
    def train(self) -> Split:
        return Split.load(self.folder, "train")

    @cached_property
    def dev(self) -> Split:
        return Split.load(self.folder, "dev")

    @cached_property
    def test(self) -> Split | None:
        return Split.load(self.folder, "test") if self.info.has_test else None


class Miniature(Corpus):
    """A corpus's lengths without its bulk, to send to another machine and time a model on."""

    def __init__(self, corpus: Corpus, questions: int = 4096) -> None:
        self.info, self._inputs = corpus.info, corpus.vocabulary.inputs
        self.train, self.dev = (
            split.subset(np.arange(len(split))[:: -(-len(split) // questions)]) for split in (corpus.train, corpus.dev)
        )

    @cached_property
    def vocabulary(self) -> Vocabulary:  # type: ignore[override]
        vector = np.random.default_rng(0).standard_normal(self._inputs.vector_width, np.float32) / 4
        return Vocabulary(pa.table({}), np.broadcast_to(vector, (self._inputs.vocabulary_size, len(vector))))
