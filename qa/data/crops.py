"""Short stretches of a context, which teach nearly as much as all of it and take less time."""

from dataclasses import replace

import numpy as np

from qa.runtime.windows import Tokenized, Windows

_NEARBY = np.hanning(31)  # how much a match counts towards the places around it


def cropped(tokens: Tokenized, windows: Windows, size: int, seed: int) -> Windows:
    """At most `size` tokens of each window, around its answer. An answer that is longer keeps all of its own.

    A window without an answer is cut around the place that is most like its question. Any other part would be easy to
    turn down, and would teach that whatever resembles the question answers it.
    """
    first, last = windows.start - 1, windows.end - 1
    for row in np.flatnonzero((windows.start == 0) & (windows.length > size)).tolist():
        first[row] = last[row] = _most_like_question(tokens, windows, row)
    length = np.minimum(windows.length, np.maximum(size, last - first + 1))
    share_before = np.random.RandomState(seed % 2**32).uniform(0.2, 0.8, len(windows))
    shift = (first - (share_before * (length - (last - first + 1))).astype(int)).clip(0, windows.length - length)
    start, end = (np.where(label > 0, label - shift, 0) for label in (windows.start, windows.end))
    return replace(windows, offset=windows.offset + shift, length=length, start=start, end=end)


def _most_like_question(tokens: Tokenized, windows: Windows, row: int) -> int:
    """A word of the question counts for less, the more often the window has it."""
    question, offset = windows.question[row], windows.offset[row]
    context = tokens.passage_tokens.row(tokens.passage_of[question])[offset : offset + windows.length[row]]
    same = context[:, None] == tokens.question_tokens.row(question)
    matches = (same / same.sum(0).clip(min=1)).sum(1)
    return int(np.convolve(matches, _NEARBY)[len(_NEARBY) // 2 :][: len(context)].argmax())
