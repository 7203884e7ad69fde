"""Dividing questions by article, so that no passage is on both sides. A hash decides, so no random stream can."""

from collections.abc import Sequence

from qa.data.example import Example
from qa.errors import UserError
from qa.files import stable_hash


def set_aside(titles: Sequence[str], contexts: Sequence[str], share: float, *seed: object) -> list[int]:
    """The questions of whole articles, at most `share` of all. Passages stand in where articles are too large."""
    first_title: dict[str, str] = {}
    articles = [
        first_title.setdefault(context, title) or context for title, context in zip(titles, contexts, strict=True)
    ]
    by_article = _fill(articles, share, seed)
    return by_article if len(by_article) >= share * len(contexts) / 2 else _fill(contexts, share, seed)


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
