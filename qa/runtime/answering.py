"""Asking questions of any network that gives span logits."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from .confidence import Calibration
from .decoding import CPU_TOKENS, Logits, Scored, evidence, ranked_spans, read
from .errors import MOST_CANDIDATES, UserError, checked_text
from .windows import Encoding, Tokenized, Windows, cut

Passages = str | Sequence[str]
Progress = Callable[[int, int], None]  # hears how many windows have just been read, and how many there are


@dataclass(frozen=True)
class Reply:
    text: str  # empty when the model abstains
    best_span: str
    margin: float  # the best span's log-odds over no answer
    start: int | None = None  # `context[start:end]` is the text; None when the model abstains
    end: int | None = None
    confidence: float = math.nan  # the probability that the text, or the abstention, is exactly right
    passage: int | None = None  # which of the given passages the text is from


class Rules(NamedTuple):
    """How logits become a reply."""

    max_context: int
    max_answer: int
    threshold: float | None  # the margin that a span must exceed; None: the model always answers
    calibration: Calibration | None


class Answerer(ABC):
    _encoding: Encoding
    _rules: Rules
    _at_once = CPU_TOKENS

    @abstractmethod
    def _run(self, tokens: Tokenized, windows: Windows) -> Logits: ...

    def _read(self, tokens: Tokenized, windows: Windows, progress: Progress | None) -> list[Scored]:
        def run(part: Windows) -> Logits:
            logits = self._run(tokens, part)
            if progress:
                progress(len(part), len(windows))
            return logits

        return read(windows, run, self._at_once)

    @property
    def calibrated(self) -> bool:
        """If not, a reply's confidence is the network's own probability, which may be far off."""
        return self._rules.calibration is not None

    def ask(self, context: Passages, question: str) -> Reply:
        """`context` is one passage, or a list of them."""
        return self.candidates_for_all([(context, question)], 1)[0][0]

    def ask_all(self, pairs: Iterable[tuple[Passages, str]]) -> list[Reply]:
        """`ask` for each (context, question), in batches."""
        return [replies[0] for replies in self.candidates_for_all(pairs, 1)]

    def candidates(self, context: Passages, question: str, top_k: int = 5) -> list[Reply]:
        """What `ask` gives, and then the next best spans. They do not overlap, and no two have the same text."""
        return self.candidates_for_all([(context, question)], top_k)[0]

    def candidates_for_all(self, pairs: Iterable[tuple[Passages, str]], top_k: int = 5) -> list[list[Reply]]:
        """`candidates` for each (context, question), in batches."""
        return self._replies([(_passages(each), checked_text("question", asked)) for each, asked in pairs], top_k)

    def _replies(
        self, pairs: Sequence[tuple[Sequence[str], str]], top_k: int, progress: Progress | None = None
    ) -> list[list[Reply]]:
        if top_k not in range(1, MOST_CANDIDATES + 1):
            raise UserError(f"top_k is {top_k!r}: give a whole number from 1 to {MOST_CANDIDATES:,}.")
        if not pairs:
            return []
        contexts: dict[str, int] = {}
        passage_of = [contexts.setdefault(each, len(contexts)) for passages, _ in pairs for each in passages]
        owner = [number for number, (passages, _) in enumerate(pairs) for _ in passages]
        tokens = self._encoding.encode(list(contexts), [pairs[number][1] for number in owner], np.array(passage_of))
        windows = cut(tokens, np.arange(len(tokens)), self._rules.max_context)
        scored: list[list[Scored]] = [[] for _ in pairs]
        for window in self._read(tokens, windows, progress):
            scored[owner[window.question]].append(window)
        return [self._ranked(tokens, own, int(top_k)) for own in scored]

    def _ranked(self, tokens: Tokenized, windows: Sequence[Scored], top_k: int) -> list[Reply]:
        threshold = self._rules.threshold
        spans = list(islice(ranked_spans(tokens, windows, self._rules.max_answer), top_k))
        if not spans:
            return [Reply("", "", -math.inf, confidence=1.0)]
        calibration = self._rules.calibration or Calibration.unfitted(abstains=threshold is not None)
        margins, total = np.array([span.margin for span in spans]), np.array(evidence(windows))
        answering = float(calibration.of_answering(margins[0], total))
        replies, ceiling = [], 1.0
        if threshold is not None and spans[0].margin <= threshold:
            replies.append(Reply("", spans[0].text, spans[0].margin, confidence=(ceiling := 1 - answering)))
        for span, chance in zip(spans, calibration.of_span(margins, total).tolist(), strict=True):
            passage, confidence = span.question - windows[0].question, min(ceiling, answering * chance)
            replies.append(Reply(span.text, span.text, span.margin, span.start, span.end, confidence, passage))
        return replies[:top_k]


def _passages(context: Passages) -> list[str]:
    passages = [context] if isinstance(context, str) or not isinstance(context, Iterable) else list(context)
    if not passages:
        raise UserError("The context is empty.")
    return [checked_text("context", each) for each in passages]
