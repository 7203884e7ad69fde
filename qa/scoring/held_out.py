"""Whole articles, set aside by hash to be scored on."""

from collections.abc import Sequence

from qa.system.files import stable_hash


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
