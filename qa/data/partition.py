"""Sides, folds and samples of questions. A hash decides, so no library's random stream can change them."""

from collections.abc import Iterable
from itertools import compress
from operator import not_
from pathlib import Path

import numpy as np

from qa.config import upgrade
from qa.config.schema import CorpusConfig
from qa.data.example import Example
from qa.data.identity import passage_key
from qa.data.readers import read_examples
from qa.data.readers.columns import Reading
from qa.data.split import Split
from qa.scoring.held_out import set_aside
from qa.system.errors import UserError, located, unknown
from qa.system.files import derive_seed, stable_hash

FEW_DEV_QUESTIONS = 500


def read_part(
    path: Path, settings: CorpusConfig, part: str | None, remembered: bool = False, earlier: bool = False
) -> list[Example]:
    """All of a file's questions, or one side of its split. `earlier` asks for the sides before format version 3."""
    if part not in (None, "train", "dev"):
        raise unknown("split", str(part), ["train", "dev"])
    examples = read_examples(path, Reading(settings.columns, remembered, earlier=earlier and bool(part)))
    with located(path):
        if part and folds_for(examples, settings):
            raise UserError("it is scored in folds, so it has no train and dev sides. Leave --split out.")
        return train_and_dev(examples, settings.dev_share, settings.split_seed, earlier)[part] if part else examples


def train_and_dev(examples: list[Example], share: float, seed: int, earlier: bool = False) -> dict[str, list[Example]]:
    in_dev = (upgrade.in_dev if earlier else _in_dev)(examples, share, seed)
    return {"train": [*compress(examples, map(not_, in_dev))], "dev": [*compress(examples, in_dev)]}


def _in_dev(examples: list[Example], share: float, seed: int) -> list[bool]:
    """A passage's own text decides its side, so it stays there however the rest of the file changes.

    Each passage draws a number, and dev is the lowest band of width `share` that has any. That is the first band,
    unless the file is tiny or is the train side of another split. New passages can only lower it, and so take none
    from train. If all passages lie in one band, train gets the highest.
    """
    keys = [passage_key(example.context) for example in examples]
    draws = {key: derive_seed("dev", seed, key) / 2**32 for key in set(keys)}
    if len(draws) < 2:
        raise UserError("All its questions are about one passage, so it cannot be split into train and dev.")
    band, highest = min(draws.values()) // share, max(draws, key=draws.__getitem__)
    dev = {key for key in draws if draws[key] // share == band} - {highest}
    return [key in dev for key in keys]


def folds_for(examples: list[Example], settings: CorpusConfig) -> int:
    """In how many folds a single file is scored; zero if it is split into train and dev."""
    few = len(examples) * settings.dev_share < FEW_DEV_QUESTIONS
    return settings.folds if few and len({passage_key(example.context) for example in examples}) > 1 else 0


def sample_of(split: Split, questions: Iterable[int], size: int) -> np.ndarray:
    """The indices, in order, of at most `size` of these questions."""
    return np.sort(sorted(questions, key=lambda index: stable_hash("sample", split.ids[index]))[:size])


def without_held_out(split: Split, share: float) -> np.ndarray:
    """The questions that remain when whole articles, at most `share` of all questions, are set aside."""
    held_out = set_aside(*_titles_and_passages(split), share, "held out")
    return np.delete(np.arange(len(split)), held_out)


def folds_of(split: Split, count: int) -> np.ndarray:
    """Each question's fold, from its passage's key alone, unless that would put all passages in one."""
    titles, keys = _titles_and_passages(split)
    if split.is_earlier:
        return np.array(upgrade.deal(titles, keys, count))
    fold_of = {key: derive_seed("fold", key) % count for key in set(keys)}
    if len(set(fold_of.values())) == 1:
        fold_of[min(keys)] = (fold_of[min(keys)] + 1) % count
    return np.array([fold_of[key] for key in keys])


def _titles_and_passages(split: Split) -> tuple[list[str], list[str]]:
    """Of each question."""
    titles, keys = (split.passages[name].to_pylist() for name in ("title", "key"))
    return [titles[at] for at in split.passage_of], [keys[at] for at in split.passage_of]
