"""A prepared corpus: a folder that trials map into memory, without spaCy."""

from functools import cached_property
from pathlib import Path

from qa.data.sources import CORPUS_MANIFEST
from qa.data.split import Split
from qa.data.summary import CorpusInfo
from qa.data.vocabulary import Vocabulary
from qa.files import read_manifest
from qa.settings import validate

FORMAT_VERSION = 1


class Corpus:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        manifest = read_manifest(folder / CORPUS_MANIFEST, "prepared corpus", FORMAT_VERSION)
        self.info = validate(CorpusInfo, manifest, f"{folder / CORPUS_MANIFEST}: ")
        self.vocabulary = Vocabulary.load(folder)

    @cached_property
    def train(self) -> Split:
        return Split.load(self.folder, "train")

    @cached_property
    def dev(self) -> Split:
        return Split.load(self.folder, "dev")
