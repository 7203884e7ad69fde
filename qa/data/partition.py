"""Dividing questions so that no passage is on both sides. A hash decides, so no random stream can."""

from collections.abc import Sequence

from qa.config.schema import CorpusConfig
from qa.data.example import Example
from qa.data.identity import passage_key
from qa.system.errors import UserError
from qa.system.files import derive_seed, stable_hash

FEW_DEV_QUESTIONS = 500


def train_and_dev(examples: list[Example], share: float, seed: int) -> dict[str, list[Example]]:
    """A passage's own text decides its side, so it stays there however the rest of the file changes.

    Only where that would leave a side empty does it get the passage that came nearest to it.
    """
    keys = [passage_key(example.context) for example in examples]
    draws = {key: derive_seed("dev", seed, key) / 2**32 for key in set(keys)}
    if len(draws) < 2:
        raise UserError("All its questions are about one passage, so it cannot be split into train and dev.")
    ranked = sorted(draws, key=draws.__getitem__)
    dev = {ranked[0], *(key for key in ranked[:-1] if draws[key] < share)}
    return {
        "train": [example for example, key in zip(examples, keys, strict=True) if key not in dev],
        "dev": [example for example, key in zip(examples, keys, strict=True) if key in dev],
    }


def deal(keys: Sequence[str], folds: int) -> list[int]:
    """Each question's fold, from its passage's key alone, unless that would put all passages in one."""
    fold_of = {key: derive_seed("fold", key) % folds for key in set(keys)}
    if len(set(fold_of.values())) == 1:
        fold_of[min(keys)] = (fold_of[min(keys)] + 1) % folds
    return [fold_of[key] for key in keys]


def folds_for(examples: list[Example], settings: CorpusConfig) -> int:
    """In how many folds a single file is scored; zero if it is split into train and dev."""
    few = len(examples) * settings.dev_share < FEW_DEV_QUESTIONS
    return settings.folds if few and len({passage_key(example.context) for example in examples}) > 1 else 0


def set_aside(titles: Sequence[str], passages: Sequence[str], share: float, *seed: object) -> list[int]:
    """The questions of whole articles, at most `share` of all. Passages stand in where articles are too large."""
    by_article = _fill(articles(titles, passages), share, seed)
    return by_article if len(by_article) >= share * len(passages) / 2 else _fill(passages, share, seed)


def articles(titles: Sequence[str], passages: Sequence[str]) -> list[str]:
    first: dict[str, str] = {}
    return [first.setdefault(passage, title) or passage for title, passage in zip(titles, passages, strict=True)]


def _fill(groups: Sequence[str], share: float, seed: Sequence[object]) -> list[int]:
    members: dict[str, list[int]] = {}
    for index, name in enumerate(groups):
        members.setdefault(name, []).append(index)
    chosen: list[int] = []
    for name in sorted(members, key=lambda name: stable_hash(*seed, name)):
        if len(chosen) + len(members[name]) <= share * len(groups):
            chosen += members[name]
    return sorted(chosen)
