"""A prepared corpus: a folder that trials map into memory without spaCy, and the manifest that describes it.

It has `corpus.json`, a `Vocabulary`, and each `Split`. Passages are stored whole, and cut into windows for a batch.
"""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from pydantic import Field

from qa.config import upgrade
from qa.config.schema import CorpusConfig
from qa.config.settings import Config, validate
from qa.data.sources import CORPUS_MANIFEST
from qa.data.split import Split
from qa.data.vocabulary import Vocabulary
from qa.system.files import read_manifest, verify

NOTABLE_SHARE = 0.0005  # of a split's questions; fewer cannot move a score by more than 0.05 F1
FORMAT_VERSION = 3


class SplitSummary(Config):
    questions: int
    passages: int
    passages_in_train: int  # of dev or test
    unanswerable: int
    repaired: int  # answers found by their text, not at their stated offset
    guessed: int = 0  # those of them that had no offset, and several possible places
    not_found: list[str]  # ids whose answers are not in their context
    median_tokens: int
    longest_tokens: int
    vector_coverage: float  # percent of context tokens that the vocabulary knows
    abstain_floor: float
    ceiling_f1: float  # of the gold spans, decoded back to text, before any limit on their length
    wordless: list[str] = []  # ids whose answers the metric reduces to nothing

    def warnings(self, name: str) -> Iterator[str]:
        if self.passages_in_train:
            yield f"{self.passages_in_train:,} of its passages are also in train, so scores on it will be too high."
        if ids := self.not_found:
            fate = "They are left out of training." if name == "train" else "They are still scored."
            yield f"{len(ids):,} questions have an answer that is not in their context ({listed(ids)}). {fate}"
        if len(ids := self.wordless) >= NOTABLE_SHARE * self.questions:
            yield (
                f"{len(ids):,} questions have an answer that is only punctuation or articles ({listed(ids)}). "
                "The metric reduces such an answer to nothing, so it cannot tell the right span from abstaining."
            )


class CorpusInfo(Config):
    format_version: int
    fingerprint: str = Field(pattern=r"^[0-9a-f]+$")  # it names folders
    data: str
    data_identity: str
    vectors: str
    generated: bool
    settings: CorpusConfig
    splits: dict[str, SplitSummary]
    scoring: str  # the language whose rules score it
    folds: int = 0  # if any, train and dev are the same questions, and each is scored by a model that has not seen it
    notes: list[str] = []  # on what was done with the files
    checksums: dict[str, str] = {}  # of the other files, by name

    @property
    def label(self) -> str:
        return f"{self.data} (generated)" if self.generated else self.data

    @property
    def abstains(self) -> bool:
        """A model that never saw an unanswerable question always answers."""
        return self.splits["train"].unanswerable > 0

    @property
    def has_test(self) -> bool:
        """A test file whose answers are withheld, and so all empty, can score nothing."""
        return "test" in self.splits and self.splits["test"].unanswerable < self.splits["test"].questions

    @property
    def headline(self) -> str:
        return f"Data: {self.label}. Vectors: {self.vectors}."

    def warnings(self) -> list[str]:
        lines = []
        if self.folds:
            lines.append(
                f"There are too few questions to spare a dev set, so all {self.splits['dev'].questions:,} are scored, "
                f"in {self.folds} folds: each by a model that was not trained on its passage. "
                "The stored model has seen all."
            )
        lines += self.notes
        lines += [f"{name}: {line}" for name, split in self.splits.items() for line in split.warnings(name)]
        if "test" in self.splits and not self.has_test:
            lines.append("test: no question has an answer, so it is not used.")
        return lines


def listed(ids: list[str]) -> str:
    return ", ".join(map(repr, ids[:20])) + (f" and {len(ids) - 20:,} more" if ids[20:] else "")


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
