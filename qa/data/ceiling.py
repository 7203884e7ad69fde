"""How long an answer may be, and the best F1 that any model could reach within its limits."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

import numpy as np

from qa.config.schema import TrainConfig
from qa.data.answers import find
from qa.data.corpus import Corpus
from qa.data.example import Answer
from qa.data.split import NO_ANSWER, Split
from qa.runtime.windows import Tokenized, Windows, cut
from qa.scoring import metrics

SHORTEST_LIMIT = 15  # tokens, as in the BiDAF report
COVERED = 0.99  # of the training answers; a limit that fits every outlier would let long wrong spans compete


def with_answer_limit(config: TrainConfig, train: Tokenized) -> TrainConfig:
    """The config with a number in place of `max_answer: auto`."""
    if config.max_answer != "auto":
        return config
    lengths = np.sort((train.answer_last - train.answer_first + 1)[train.answer_first >= 0])
    longest = int(lengths[math.ceil(COVERED * len(lengths)) - 1]) if len(lengths) else 0
    return config.model_copy(update={"max_answer": max(SHORTEST_LIMIT, longest)})


def ceiling(corpus: Corpus, name: str, config: TrainConfig) -> float:
    """The F1 of the gold spans of a split, less what `max_answer`, the windows and never abstaining take from it."""
    split, longest = corpus.split(name), with_answer_limit(config, corpus.train).answer_limit
    lost = 0.0 if corpus.info.abstains else float((split.answer_first == NO_ANSWER).sum())
    for question in out_of_reach(split, longest, config.max_context).tolist():
        gold = int(split.answer_first[question]), int(split.answer_last[question])
        windows = cut(split, np.array([question]), config.max_context)
        parts = {part for span in (gold, *_spans(split, question)) for part in _parts(*span, windows, longest)}
        lost += _f1(split, question, gold) - max(_f1(split, question, part) for part in parts)
    return corpus.info.splits[name].ceiling_f1 - 100 * lost / len(split)


def out_of_reach(split: Split, longest: int, max_context: int) -> np.ndarray:
    """The questions whose gold span has more than `longest` tokens, or lies wholly in no window."""
    answered = np.flatnonzero(split.answer_first >= 0)
    windows = cut(split, answered, max_context)
    within = (windows.start > 0) & (windows.end - windows.start < longest)
    return np.setdiff1d(answered, windows.question[within])


def _spans(split: Split, question: int) -> Iterator[tuple[int, int]]:
    """The first and last token of each of a question's answers. Another annotator's may be shorter."""
    passage = split.passage_of[question]
    starts = split.token_starts.row(passage).tolist()
    for text in split.answers[question]:
        if found := find(Answer(text), split.contexts[passage]):
            yield max(0, bisect_right(starts, found[0]) - 1), bisect_left(starts, found[1]) - 1


def _parts(first: int, last: int, windows: Windows, longest: int) -> Iterator[tuple[int, int]]:
    """The longest stretches of a span that a model could give."""
    for offset, length in zip(windows.offset.tolist(), windows.length.tolist(), strict=True):
        low, high = max(first, offset), min(last, offset + length - 1)
        size = min(longest, high - low + 1)
        if size > 0:
            yield from ((at, at + size - 1) for at in range(low, high - size + 2))


def _f1(split: Split, question: int, span: tuple[int, int]) -> float:
    return metrics.match(split.span_text(question, *span), split.answers[question], split.scoring)[1]
