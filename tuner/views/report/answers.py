"""Where the finished models are right and wrong, on the selection questions."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from qa.data.split import Split
from qa.stored.listing import OUTCOMES, Answered
from qa.system.errors import UserError
from tuner.evidence.decision import decide
from tuner.evidence.findings import Findings
from tuner.evidence.standings import Candidate
from tuner.history.predictions import load_predictions
from tuner.history.trial import Trial
from tuner.views.describe import name_of
from tuner.views.table import Table

MAX_MODELS = 4
QUESTION_WORDS = ("what", "who", "how", "when", "which", "where", "why")
LENGTHS = {"1 word": 1, "2 words": 2, "3 to 5 words": 5, "6 or more": np.inf}


def of_contenders(findings: Findings) -> tuple[list[Answered], list[str]]:
    """One run of each of the leading configurations, the choice first; and why any is left out."""
    state, decision = findings.state, decide(findings.state)

    def run_of(each: Candidate) -> Trial:
        return decision.run if each is decision.choice and decision.run else each.typical[0]

    leading = dict.fromkeys([*decision.standings.contenders(), *decision.standings.ranked])
    models, lost = [], []
    for run in map(run_of, sorted(leading, key=lambda each: each.trial is not findings.choice)[:MAX_MODELS]):
        threshold = run.results[state.spec.budget].threshold if state.record.corpus.abstains else None
        try:
            found = load_predictions(findings.folder, run.id, "dev", findings.corpus.dev)
            models.append(Answered(name_of(state, run), found, threshold))
        except UserError as error:  # no choice rests on these
            lost.append(f"The report leaves out the answers of {name_of(state, run)}: {error}")
    return models, lost


def counts(models: list[Answered]) -> Table:
    """How many questions had each outcome."""
    found = [(model.name, Counter(model.outcomes())) for model in models]
    rows = [{"model": name} | {kind: f"{counted[kind]:,}" for kind in OUTCOMES} for name, counted in found]
    return Table(rows, ["model", *OUTCOMES])


def breakdowns(models: list[Answered], dev: Split) -> list[Table]:
    """F1 by question word, and by the right answer's length."""
    texts, first = dict(zip(dev.ids, dev.questions["text"].to_pylist(), strict=True)), models[0].found
    scores = {name: 100 * found.matches(threshold)[:, 1] for name, found, threshold in models}

    def by(heading: str, order: list[str], kind: Callable[[str, list[str]], str]) -> Table:
        kinds = np.array([kind(texts[key], gold) for key, gold in zip(first.ids, first.gold, strict=True)])
        rows = [
            {heading: each, "questions": f"{chosen.sum():,}"}
            | {f"F1 of {name}": f"{f1[chosen].mean():.1f}" for name, f1 in scores.items()}
            for each in order
            if (chosen := kinds == each).any()
        ]
        return Table.of(rows)

    return [
        by("question word", [*QUESTION_WORDS, "other"], lambda question, gold: _question_word(question)),
        by("answer length", list(LENGTHS), lambda question, gold: _length(gold[0]) if gold else ""),
    ]


def _question_word(question: str) -> str:
    words = ("who" if word in ("whom", "whose") else word for word in re.findall(r"\w+", question.lower()))
    return next((word for word in words if word in QUESTION_WORDS), "other")


def _length(answer: str) -> str:
    return next(name for name, most in LENGTHS.items() if len(answer.split()) <= most)
