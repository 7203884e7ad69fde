"""From a network's logits to the best spans. Axes: B windows, C context tokens after the null token."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .windows import Tokenized, Windows

CPU_TOKENS = 3_200  # context tokens that keep a CPU busy
_SIMILAR = 0.85  # of a batch's longest context, the shortest that joins it


class Logits(NamedTuple):
    start: np.ndarray  # [B, 1 + C]
    end: np.ndarray
    answerable: np.ndarray  # [B]; more evidence for answering


class Scored(NamedTuple):
    """One window as the network saw it. All numbers are log-odds over no answer."""

    question: int
    offset: int
    start: np.ndarray  # [C]
    end: np.ndarray
    answerable: float
    any_start: float
    any_end: float

    def nll(self, start: int, end: int) -> float:
        """Of a window's labels, in which 0 is the null token."""
        labelled = float(self.start[start - 1] + self.end[end - 1]) if start else 0.0
        return float(np.logaddexp(0, self.any_start) + np.logaddexp(0, self.any_end)) - labelled


class Span(NamedTuple):
    text: str
    start: int  # in characters
    end: int
    margin: float  # its log-odds over no answer
    question: int


@np.errstate(invalid="ignore")  # a diverged model's output is reported by whoever trains it
def read(windows: Windows, run: Callable[[Windows], Logits], at_once: int = CPU_TOKENS) -> list[Scored]:
    """Every window's scores, in order. They are run in batches of about `at_once` tokens and of similar length."""
    order, scored = np.argsort(-windows.length, kind="stable"), dict[int, Scored]()
    while (done := len(scored)) < len(order):
        longest = int(windows.length[order[done]])
        rows = order[done : done + max(1, at_once // (16 + longest))]
        rows = rows[windows.length[rows] >= _SIMILAR * longest]
        part = windows[rows]
        logits = run(part)
        real = np.arange(logits.start.shape[1] - 1) < part.length[:, None]
        start, end = (np.where(real, each[:, 1:] - each[:, :1], -np.inf) for each in logits[:2])
        numbers = np.stack([logits.answerable, *(np.logaddexp.reduce(each, axis=1) for each in (start, end))], axis=1)
        for at, (row, length) in enumerate(zip(rows.tolist(), part.length.tolist(), strict=True)):
            place = int(part.question[at]), int(part.offset[at])
            scored[row] = Scored(*place, start[at, :length], end[at, :length], *numbers[at].tolist())
    return [scored[row] for row in range(len(order))]


@np.errstate(invalid="ignore")
def evidence(windows: Sequence[Scored]) -> float:
    """The log-odds, over no answer, of all spans of these windows together."""
    return float(np.logaddexp.reduce([each.any_start + each.any_end + each.answerable for each in windows]))


@np.errstate(invalid="ignore")
def best_span(window: Scored, longest: int, taken: Sequence[tuple[int, int]] = ()) -> tuple[float, int, int]:
    """The margin, first and last token of the likeliest span that overlaps none of those `taken`."""
    if not (length := len(window.start)):
        return -math.inf, 0, 0
    first = np.arange(length)[:, None]
    last = first + np.arange(min(longest, length))
    scores = window.start[:, None] + np.concatenate([window.end, np.full(last.shape[1], -np.inf, np.float32)])[last]
    for low, high in taken:
        scores[(first <= high - window.offset) & (last >= low - window.offset)] = -np.inf
    begin, more = divmod(int(scores.argmax()), last.shape[1])
    return float(scores[begin, more]) + window.answerable, window.offset + begin, window.offset + begin + more


def ranked_spans(tokens: Tokenized, windows: Sequence[Scored], longest: int) -> Iterator[Span]:
    """The spans of these windows, likeliest first. None overlaps a likelier one, or repeats its text."""
    taken: dict[int, list[tuple[int, int]]] = {window.question: [] for window in windows}
    seen = {""}

    def entry(number: int) -> tuple[float, int, int, int]:
        margin, first, last = best_span(windows[number], longest, taken[windows[number].question])
        return -margin, number, first, last

    heap = sorted(map(entry, range(len(windows))))
    while math.isfinite(heap[0][0]):
        negated, number, first, last = heap[0]
        question = windows[number].question
        if not any(first <= high and low <= last for low, high in taken[question]):  # by another window, since
            taken[question].append((first, last))
            start, end = tokens.characters(question, first, last)
            text = tokens.contexts[tokens.passage_of[question]][start:end]
            if (plain := " ".join(text.casefold().split())) not in seen:
                seen.add(plain)
                yield Span(text, start, end, -negated, question)
        heapq.heapreplace(heap, entry(number))
