"""Models' answers, question by question, to browse and filter. `qa evaluate` and a search's report both show this."""

import base64
import hashlib
import html
import json
import math
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, NamedTuple

from qa.data.split import Split
from qa.scoring.predictions import Predictions
from qa.system.files import stable_hash


class Answered(NamedTuple):
    name: str
    found: Predictions
    threshold: float | None


def source(name: str) -> str:
    return (files(__package__) / name).read_text("utf-8")


def digest(script: str) -> str:
    """By which a page's security policy lets this script run, and no other."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def as_script_data(value: Any) -> str:
    """JSON that cannot end the element that it stands in."""
    return json.dumps(value, separators=(",", ":")).replace("<", r"\u003c")


def section(models: Sequence[Answered], split: Split, most_bytes: float = math.inf) -> str:
    """HTML for `listing.js` to fill. The models answered the same questions, of which as many are listed as fit."""
    rows, texts = {key: row for row, key in enumerate(split.ids)}, split.questions["text"].to_pylist()
    replies = [(list(found.answers(threshold).values()), found.matches(threshold)) for _, found, threshold in models]
    ids, size = models[0].found.ids, 0
    passages: dict[str, int] = {}
    questions = []
    for place in sorted(range(len(ids)), key=lambda place: stable_hash(ids[place])):  # so the first are a fair sample
        row = rows[ids[place]]
        context = split.contexts[split.passage_of[row]]
        given = [[answers[place], round(100 * matches[place, 1])] for answers, matches in replies]
        entry = [ids[place], texts[row], list(dict.fromkeys(split.answers[row])), _gold_span(split, row), given]
        added = len(as_script_data([entry, "" if context in passages else context]))
        if size + added <= most_bytes:
            size += added
            questions.append([passages.setdefault(context, len(passages)), *entry])
    data = {"models": [each.name for each in models], "passages": [*passages], "questions": questions, "of": len(ids)}
    return f'{source("listing.html")}<script id="answers-data" type="application/json">{as_script_data(data)}</script>'


def _gold_span(split: Split, row: int) -> list[int] | None:
    """Its start and end in UTF-16 units, which is how JavaScript counts."""
    if (first := split.answer_first[row]) < 0:
        return None
    context, span = split.contexts[split.passage_of[row]], split.characters(row, first, split.answer_last[row])
    return [len(context[:at].encode("utf-16-le")) // 2 for at in span]


def page(model: Answered, split: Split, summary: str) -> bytes:
    """One model's listing as a file that needs no other."""
    script, title = source("listing.js"), html.escape(f"The answers of {model.name}")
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
{section([model], split)}
<script>{script}</script>
</html>
""".encode(errors="backslashreplace")
