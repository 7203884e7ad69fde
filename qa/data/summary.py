"""What a prepared corpus says of itself: its manifest."""

from collections.abc import Iterator

from pydantic import Field

from qa.config.schema import CorpusConfig
from qa.config.settings import Config

NOTABLE_SHARE = 0.0005  # of a split's questions; fewer cannot move a score by more than 0.05 F1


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
