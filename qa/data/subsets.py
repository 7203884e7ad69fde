"""Fixed subsets of a split. They are chosen by hash, so no library's random stream can change them."""

from collections.abc import Iterable

import numpy as np

from qa.config import upgrade
from qa.data.partition import deal
from qa.data.split import Split
from qa.scoring.held_out import set_aside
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
    return np.array(upgrade.deal(titles, passages, count) if split.is_earlier else deal(passages, count))


def _titles_and_passages(split: Split) -> tuple[list[str], list[str]]:
    """Of each question."""
    titles, keys = (split.passages[name].to_pylist() for name in ("title", "key"))
    return [titles[at] for at in split.passage_of], [keys[at] for at in split.passage_of]
