"""Fixed subsets of a split. They are chosen by hash, so no library's random stream can change them."""

from collections.abc import Iterable

import numpy as np

from qa.data.partition import deal, set_aside
from qa.data.split import Split
from qa.files import stable_hash


def sample_of(split: Split, questions: Iterable[int], size: int) -> np.ndarray:
    """The indices, in order, of at most `size` of these questions."""
    return np.sort(sorted(questions, key=lambda index: stable_hash("sample", split.ids[index]))[:size])


def without_held_out(split: Split, share: float) -> np.ndarray:
    """The questions that remain when whole articles, at most `share` of all questions, are set aside."""
    passages, titles = split.passage_of.tolist(), split.passages["title"].to_pylist()
    held_out = set_aside([titles[at] for at in passages], [split.contexts[at] for at in passages], share, "held out")
    return np.delete(np.arange(len(split)), held_out)


def folds_of(split: Split, count: int) -> np.ndarray:
    """Each question's fold."""
    passages, titles = split.passage_of.tolist(), split.passages["title"].to_pylist()
    return np.array(deal([titles[at] for at in passages], [split.contexts[at] for at in passages], count))
