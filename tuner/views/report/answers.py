"""Where the finished models are right and wrong, on the selection questions."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from qa import metrics
from qa.data.split import Split
from qa.files import stable_hash
from qa.predictions import Predictions
from tuner.views.table import Table

AROUND = 160  # characters of context shown on each side
QUESTION_WORDS = ("what", "who", "how", "when", "which", "where", "why")
LENGTHS = {"1 word": 1, "2 words": 2, "3 to 5 words": 5, "6 or more": np.inf}


class Answered(NamedTuple):
    name: str
    found: Predictions
    threshold: float | None


class Shown(NamedTuple):
    verdict: str
    right: bool
    question: str
    gold: str
    answer: str
    before: str
    marked: str
    after: str


def thresholds(models: list[Answered]) -> Table:
    rows = []
    for name, found, threshold in models:
        if threshold is not None:
            plain, fitted = found.scores(0.0), found.scores(threshold)
            rows.append(
                {"model": name, "F1 unfitted": f"{plain['f1']:.2f}", "EM unfitted": f"{plain['exact']:.2f}"}
                | {"threshold": f"{threshold:+.2f}", "F1": f"{fitted['f1']:.2f}", "EM": f"{fitted['exact']:.2f}"}
                | {"abstains on": f"{fitted['abstain_rate']:.0f}%"}
            )
    return Table(rows, list(rows[0]) if rows else [])


def breakdowns(models: list[Answered], dev: Split) -> list[Table]:
    """F1 by question word, by the gold answer's length, and by whether there is one."""
    texts, first = dict(zip(dev.ids, dev.questions["text"].to_pylist(), strict=True)), models[0].found
    scores = {name: 100 * found.matches(threshold)[:, 1] for name, found, threshold in models}

    def by(heading: str, order: list[str], kind: Callable[[str, list[str]], str]) -> Table:
        kinds = np.array([kind(texts[key], gold) for key, gold in zip(first.ids, first.gold, strict=True)])
        rows = [
            {heading: each, "questions": f"{chosen.sum():,}"}
            | {f"{name} F1": f"{f1[chosen].mean():.1f}" for name, f1 in scores.items()}
            for each in order
            if (chosen := kinds == each).any()
        ]
        return Table(rows, list(rows[0]) if rows else [])

    return [
        by("question word", [*QUESTION_WORDS, "other"], lambda question, gold: _question_word(question)),
        by("answer length", list(LENGTHS), lambda question, gold: _length(gold[0]) if gold else ""),
        by("answerable", ["yes", "no"], lambda question, gold: "yes" if gold else "no"),
    ]


def _question_word(question: str) -> str:
    words = ("who" if word in ("whom", "whose") else word for word in re.findall(r"\w+", question.lower()))
    return next((word for word in words if word in QUESTION_WORDS), "other")


def _length(answer: str) -> str:
    return next(name for name, most in LENGTHS.items() if len(answer.split()) <= most)


def examples(model: Answered, dev: Split) -> list[Shown]:
    """The first of each kind in a fixed shuffle, so that none is picked for effect."""
    rows = {key: row for row, key in enumerate(dev.ids)}
    answers = model.found.answers(model.threshold)
    kinds: dict[str, list[str]] = {name: [] for name in _SHOWN}
    for key, gold in sorted(zip(model.found.ids, model.found.gold, strict=True), key=lambda pair: stable_hash(pair[0])):
        if kind := _kind(answers[key], gold, dev.scoring):
            kinds[kind].append(key)
    return [_shown(kind, dev, rows[key], answers[key]) for kind, keys in kinds.items() for key in keys[: _SHOWN[kind]]]


_SHOWN = {"Right": 2, "Right to abstain": 1, "Wrong span": 1, "Wrong to abstain": 1, "Wrong to answer": 1}


def _kind(answer: str, gold: list[str], scoring: str) -> str | None:
    exact, f1 = metrics.match(answer, gold, scoring)
    if not gold:
        return "Wrong to answer" if answer else "Right to abstain"
    if not answer:
        return "Wrong to abstain"
    return "Right" if exact else None if f1 else "Wrong span"


def _shown(kind: str, dev: Split, row: int, answer: str) -> Shown:
    passage, gold, first = dev.passage_of[row], next(iter(dev.answers[row]), ""), dev.answer_first[row]
    context = dev.contexts[passage]
    if first >= 0:
        marked, at = dev.span_text(row, first, dev.answer_last[row]), int(dev.token_starts.row(passage)[first])
    else:
        marked, at = answer, max(0, context.find(answer))
    begin, end = max(0, at - AROUND), at + len(marked) + AROUND * (1 if marked else 3)
    before, after = context[begin:at], context[at + len(marked) : end]
    if begin > 0:
        before = "… " + before.split(" ", 1)[-1]
    if end < len(context):
        after = after.rsplit(" ", 1)[0] + " …"
    return Shown(
        kind, kind.startswith("Right"), dev.questions["text"][row].as_py(), gold, answer, before, marked, after
    )
