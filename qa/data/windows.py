"""The rows that models read: each a question with a stretch of its passage."""

from dataclasses import dataclass, fields

import numpy as np

from qa.data.split import NOT_FOUND, Split
from qa.errors import UserError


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


def cut(split: Split, questions: np.ndarray, size: int) -> Windows:
    """Windows of `size` tokens that overlap by a third or more. One without the whole answer is labelled null."""
    stride = size - size // 3
    tokens = split.passage_tokens.lengths[split.passage_of[questions]]
    counts = 1 + np.maximum(0, -((size - tokens) // stride))
    question, tokens = questions.repeat(counts), tokens.repeat(counts)
    number = np.arange(len(question)) - (counts.cumsum() - counts).repeat(counts)
    length = np.minimum(tokens, size)
    offset = np.minimum(number * stride, tokens - length)
    first, last = split.answer_first[question] - offset, split.answer_last[question] - offset
    inside = (first >= 0) & (last < length)
    return Windows(question, offset, length, np.where(inside, first + 1, 0), np.where(inside, last + 1, 0))


def for_training(split: Split, size: int, long_contexts: bool) -> Windows:
    """Without `long_contexts`, as in the papers, a context of more than one window is left out."""
    fits = split.passage_tokens.lengths[split.passage_of] <= size
    questions = np.flatnonzero((split.answer_first != NOT_FOUND) & (fits | long_contexts))
    if not len(questions):
        if long_contexts or fits.all():
            raise UserError("There is nothing to train on: no answer is in its context.")
        raise UserError(f"No training context has max_context {size} tokens or fewer. Use --set windows=true.")
    return cut(split, questions, size)
