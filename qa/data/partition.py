"""Dividing questions so that no passage is on both sides. A hash decides, so no random stream can."""

from collections.abc import Sequence
from itertools import compress
from operator import not_

from qa.config import upgrade
from qa.config.schema import CorpusConfig
from qa.data.example import Example
from qa.data.identity import passage_key
from qa.system.errors import UserError
from qa.system.files import derive_seed

FEW_DEV_QUESTIONS = 500


def train_and_dev(examples: list[Example], share: float, seed: int, earlier: bool = False) -> dict[str, list[Example]]:
    in_dev = (upgrade.in_dev if earlier else _in_dev)(examples, share, seed)
    return {"train": [*compress(examples, map(not_, in_dev))], "dev": [*compress(examples, in_dev)]}


def _in_dev(examples: list[Example], share: float, seed: int) -> list[bool]:
    """A passage's own text decides its side, so it stays there however the rest of the file changes.

    Only where that would leave a side empty does it get the passage that came nearest to it.
    """
    keys = [passage_key(example.context) for example in examples]
    draws = {key: derive_seed("dev", seed, key) / 2**32 for key in set(keys)}
    if len(draws) < 2:
        raise UserError("All its questions are about one passage, so it cannot be split into train and dev.")
    ranked = sorted(draws, key=draws.__getitem__)
    dev = {ranked[0], *(key for key in ranked[:-1] if draws[key] < share)}
    return [key in dev for key in keys]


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
