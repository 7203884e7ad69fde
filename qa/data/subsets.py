"""Fixed subsets of a split. They are chosen by hash, so no library's random stream can change them."""

from collections.abc import Iterable

import numpy as np

from qa.data.split import Split
from qa.files import stable_hash


def sample_of(split: Split, questions: Iterable[int], size: int) -> np.ndarray:
    """The indices, in order, of at most `size` of these questions."""
    return np.sort(sorted(questions, key=lambda index: stable_hash("sample", split.ids[index]))[:size])


def without_held_out(split: Split, share: float) -> np.ndarray:
    """The questions that remain when whole articles, at most `share` of all questions, are set aside.

    Where there are fewer than three titles, passages stand in for articles.
    """
    titles = split.passages["title"].to_pylist()
    groups = titles if len(set(titles)) >= 3 else split.contexts
    articles: dict[str, list[int]] = {}
    for question, passage in enumerate(split.passage_of.tolist()):
        articles.setdefault(groups[passage], []).append(question)
    room, kept = share * len(split), []
    for name in sorted(articles, key=lambda name: stable_hash("held out", name)):
        if len(articles[name]) <= room:
            room -= len(articles[name])
        else:
            kept += articles[name]
    return np.sort(kept)
