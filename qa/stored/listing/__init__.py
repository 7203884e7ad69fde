"""Models' answers, question by question, to browse and filter. `qa evaluate` and a search both write this page."""

import base64
import hashlib
import html
import json
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, NamedTuple

from qa.data.split import Split
from qa.scoring.predictions import Predictions
from qa.system.files import stable_hash

OUTCOMES = ("right", "right to abstain", "partly right", "wrong span", "wrong to abstain", "wrong to answer")


class Answered(NamedTuple):
    name: str
    found: Predictions
    threshold: float | None

    def outcomes(self) -> list[str]:
        """One of OUTCOMES for each question."""
        answered, f1 = self.found.answered(self.threshold), self.found.matches(self.threshold)[:, 1]
        return [*map(_outcome, self.found.gold, answered, f1)]


def _outcome(gold: list[str], answered: bool, f1: float) -> str:
    if f1 == 1:
        return "right" if answered else "right to abstain"
    if not answered:
        return "wrong to abstain"
    return "wrong to answer" if not gold else "partly right" if f1 else "wrong span"


def source(name: str) -> str:
    return (files(__package__) / name).read_text("utf-8")


def digest(script: str) -> str:
    """By which a page's security policy lets this script run, and no other."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def as_script_data(value: Any) -> str:
    """JSON that cannot end the element that it stands in."""
    return json.dumps(value, separators=(",", ":")).replace("<", r"\u003c")


def _data(models: Sequence[Answered], split: Split) -> dict[str, Any]:
    """What `listing.js` lists. The models answered the same questions."""
    rows, texts = {key: row for row, key in enumerate(split.ids)}, split.questions["text"].to_pylist()
    replies = [
        zip(each.found.answers(each.threshold).values(), each.outcomes(), _f1(each), strict=True) for each in models
    ]
    passages: dict[str, int] = {}
    questions = []
    for key, *given in sorted(zip(models[0].found.ids, *replies, strict=True), key=lambda each: stable_hash(each[0])):
        row = rows[key]
        passage = passages.setdefault(split.contexts[split.passage_of[row]], len(passages))
        questions.append(
            [passage, key, texts[row], [*dict.fromkeys(split.answers[row])], _gold_span(split, row), given]
        )
    return {
        "models": [each.name for each in models],
        "outcomes": OUTCOMES,
        "passages": [*passages],
        "questions": questions,
    }


def _f1(model: Answered) -> list[int]:
    return [round(100 * f1) for f1 in model.found.matches(model.threshold)[:, 1]]


def _gold_span(split: Split, row: int) -> list[int] | None:
    """Its start and end in UTF-16 units, which is how JavaScript counts."""
    if (first := split.answer_first[row]) < 0:
        return None
    context, span = split.contexts[split.passage_of[row]], split.characters(row, first, split.answer_last[row])
    return [len(context[:at].encode("utf-16-le")) // 2 for at in span]


def page(models: Sequence[Answered], split: Split, summary: str) -> bytes:
    """A file that needs no other."""
    whose = models[0].name if len(models) == 1 else f"{len(models)} models"
    script, title = source("listing.js"), html.escape(f"The answers of {whose}")
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest(script)}'"
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{title}</title>
<style>{source("base.css")}</style>
<h1>{title}</h1>
<p>{html.escape(summary)}</p>
{source("listing.html")}
<script id="answers-data" type="application/json">{as_script_data(_data(models, split))}</script>
<script>{script}</script>
</html>
""".encode(errors="backslashreplace")
