"""Where the finished models are right and wrong, on the selection questions."""

import re
from collections.abc import Callable

import numpy as np

from qa.data.split import Split
from qa.stored.listing import Answered
from tuner.views.table import Table

QUESTION_WORDS = ("what", "who", "how", "when", "which", "where", "why")
LENGTHS = {"1 word": 1, "2 words": 2, "3 to 5 words": 5, "6 or more": np.inf}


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
