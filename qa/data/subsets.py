"""Fixed subsets of a split. They are chosen by hash, so no library's random stream can change them."""

from collections.abc import Iterable

import numpy as np

from qa.data import upgrade
from qa.data.partition import deal, set_aside
from qa.data.split import Split
from qa.system.files import stable_hash


def sample_of(split: Split, questions: Iterable[int], size: int) -> np.ndarray:
    """The indices, in order, of at most `size` of these questions."""
    return np.sort(sorted(questions, key=lambda index: stable_hash("sample", split.ids[index]))[:size])


def without_held_out(split: Split, share: float) -> np.ndarray:
    """The questions that remain when whole articles, at most `share` of all questions, are set aside."""
    held_out = set_aside(*_titles_and_passages(split), share, "held out")
    return np.delete(np.arange(len(split)), held_out)


def folds_of(split: Split, count: int) -> np.ndarray:
    """Each question's fold."""
    titles, passages = _titles_and_passages(split)
    return np.array(deal(passages, count) if _has_keys(split) else upgrade.deal(titles, passages, count))


def _titles_and_passages(split: Split) -> tuple[list[str], list[str]]:
    """Of each question."""
    titles, rows = split.passages["title"].to_pylist(), split.passage_of.tolist()
    passages = split.passages["key"].to_pylist() if _has_keys(split) else split.contexts
    return [titles[at] for at in rows], [passages[at] for at in rows]


def _has_keys(split: Split) -> bool:
    """Before format version 3, a passage was known by its exact text."""
    return "key" in split.passages.column_names
