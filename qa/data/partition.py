"""Dividing questions by article, so that no passage is on both sides. A hash decides, so no random stream can."""

from collections import Counter
from collections.abc import Sequence

from qa.config import CorpusConfig
from qa.data.example import Example
from qa.errors import UserError
from qa.files import stable_hash

FEW_DEV_QUESTIONS = 500


def set_aside(titles: Sequence[str], contexts: Sequence[str], share: float, *seed: object) -> list[int]:
    """The questions of whole articles, at most `share` of all. Passages stand in where articles are too large."""
    by_article = _fill(_articles(titles, contexts), share, seed)
    return by_article if len(by_article) >= share * len(contexts) / 2 else _fill(contexts, share, seed)


def deal(titles: Sequence[str], contexts: Sequence[str], folds: int) -> list[int]:
    """Each question's fold: the largest article first, into the emptiest. With too few articles, by passage."""
    articles = _articles(titles, contexts)
    groups = articles if len(set(articles)) >= folds else contexts
    sizes, fold_of, filled = Counter(groups), {}, [0] * folds
    for name in sorted(sizes, key=lambda name: (-sizes[name], stable_hash("fold", name))):
        fold_of[name] = filled.index(min(filled))
        filled[fold_of[name]] += sizes[name]
    return [fold_of[name] for name in groups]


def folds_for(examples: list[Example], settings: CorpusConfig) -> int:
    """In how many folds a single file is scored; zero if it is split into train and dev."""
    passages = len({example.context for example in examples})
    few = len(examples) * settings.dev_share < FEW_DEV_QUESTIONS
    return min(settings.folds, passages) if few and passages > 1 else 0


def _articles(titles: Sequence[str], contexts: Sequence[str]) -> list[str]:
    first: dict[str, str] = {}
    return [first.setdefault(context, title) or context for title, context in zip(titles, contexts, strict=True)]


def _fill(groups: Sequence[str], share: float, seed: Sequence[object]) -> list[int]:
    members: dict[str, list[int]] = {}
    for index, name in enumerate(groups):
        members.setdefault(name, []).append(index)
    chosen: list[int] = []
    for name in sorted(members, key=lambda name: stable_hash(*seed, name)):
        if len(chosen) + len(members[name]) <= share * len(groups):
            chosen += members[name]
    return sorted(chosen)


def train_and_dev(examples: list[Example], share: float, seed: int) -> dict[str, list[Example]]:
    contexts = [example.context for example in examples]
    if len(set(contexts)) < 2:
        raise UserError("All its questions are about one passage, so it cannot be split into train and dev.")
    dev = set(set_aside([example.title for example in examples], contexts, share, "dev", seed))
    if not dev:  # every passage has more than the share
        smallest = min(dict.fromkeys(contexts), key=contexts.count)
        dev = {index for index, context in enumerate(contexts) if context == smallest}
    return {
        "train": [example for index, example in enumerate(examples) if index not in dev],
        "dev": [example for index, example in enumerate(examples) if index in dev],
    }
