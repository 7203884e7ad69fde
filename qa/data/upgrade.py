"""How a single file was divided before format version 3. What was trained then must not be scored on other sides."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from qa.data.example import Example
from qa.data.partition import articles, set_aside
from qa.system.files import stable_hash

EARLIER_RECIPES = (1, 2)


def numbered(rows: list[Example]) -> list[Example]:
    """Each row without an id was a question of its own."""
    return [replace(row, id=row.id.strip() or f"row-{number}") for number, row in enumerate(rows, 1)]


def train_and_dev(examples: list[Example], share: float, seed: int) -> dict[str, list[Example]]:
    contexts = [example.context for example in examples]
    dev = set(set_aside([example.title for example in examples], contexts, share, "dev", seed))
    if not dev:  # every passage has more than the share
        smallest = min(dict.fromkeys(contexts), key=contexts.count)
        dev = {index for index, context in enumerate(contexts) if context == smallest}
    return {
        "train": [example for index, example in enumerate(examples) if index not in dev],
        "dev": [example for index, example in enumerate(examples) if index in dev],
    }


def deal(titles: Sequence[str], contexts: Sequence[str], folds: int) -> list[int]:
    """Each question's fold: the largest article first, into the emptiest. With too few articles, by passage."""
    groups = articles(titles, contexts)
    groups = groups if len(set(groups)) >= folds else list(contexts)
    sizes, fold_of, filled = Counter(groups), {}, [0] * folds
    for name in sorted(sizes, key=lambda name: (-sizes[name], stable_hash("fold", name))):
        fold_of[name] = filled.index(min(filled))
        filled[fold_of[name]] += sizes[name]
    return [fold_of[name] for name in groups]
