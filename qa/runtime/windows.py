"""Questions and passages as tokens, and the rows that a network reads: each a question with a stretch of passage."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Protocol

import numpy as np


class Ragged(NamedTuple):
    """Lists of 32-bit integers, laid end to end."""

    values: np.ndarray
    offsets: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def row(self, index: int) -> np.ndarray:
        return self.values[self.offsets[index] : self.offsets[index + 1]]


class RaggedBuilder:
    def __init__(self) -> None:
        self._values, self._offsets = array("i"), array("i", [0])

    def append(self, values: Iterable[int]) -> None:
        self._values.extend(values)
        self._offsets.append(len(self._values))

    def build(self) -> Ragged:
        return Ragged(np.array(self._values, np.int32), np.array(self._offsets, np.int32))


class Tokenized(ABC):
    """Questions in some model's tokens. A passage that several of them share is there once."""

    contexts: Sequence[str]
    passage_of: np.ndarray
    passage_tokens: Ragged
    question_tokens: Ragged
    answer_first: np.ndarray  # the gold answer's first and last token; negative where there is none
    answer_last: np.ndarray

    def __len__(self) -> int:
        return len(self.passage_of)

    @abstractmethod
    def characters(self, question: int, first: int, last: int) -> tuple[int, int]:
        """Where these tokens of a question's context start and end. The end is exclusive."""

    def span_text(self, question: int, first: int, last: int) -> str:
        """The exact slice of a question's context from one token to another."""
        return self.contexts[self.passage_of[question]][slice(*self.characters(question, first, last))]


@dataclass(frozen=True)
class Windows:
    question: np.ndarray
    offset: np.ndarray  # the window's first token in the passage
    length: np.ndarray
    start: np.ndarray  # labels: 0 is the null token, so the window's first token is 1
    end: np.ndarray

    def __len__(self) -> int:
        return len(self.question)

    def __getitem__(self, rows: np.ndarray | slice) -> "Windows":
        return Windows(*(getattr(self, field.name)[rows] for field in fields(self)))


class Encoding(Protocol):
    """How one kind of model is given text."""

    def encode(self, contexts: Sequence[str], questions: Sequence[str], passage_of: np.ndarray) -> Tokenized: ...

    def arrays(self, tokens: Tokenized, windows: Windows) -> dict[str, np.ndarray]:
        """The network's inputs for these windows, by name."""


def cut(tokens: Tokenized, questions: np.ndarray, size: int) -> Windows:
    """Windows of `size` tokens that overlap by a third or more. One without the whole answer is labelled null."""
    stride = size - size // 3
    whole = tokens.passage_tokens.lengths[tokens.passage_of[questions]]
    counts = 1 + np.maximum(0, -((size - whole) // stride))
    question, whole = questions.repeat(counts), whole.repeat(counts)
    number = np.arange(len(question)) - (counts.cumsum() - counts).repeat(counts)
    length = np.minimum(whole, size)
    offset = np.minimum(number * stride, whole - length)
    first, last = tokens.answer_first[question] - offset, tokens.answer_last[question] - offset
    inside = (first >= 0) & (last < length)
    return Windows(question, offset, length, np.where(inside, first + 1, 0), np.where(inside, last + 1, 0))
