"""One question, as every reader gives it."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    start: int | None = None  # in characters, as the file gives it


@dataclass(frozen=True, slots=True)
class Example:
    id: str
    context: str
    question: str
    answers: tuple[Answer, ...] | None = None  # empty: unanswerable; None: the file does not say
    title: str = ""


def locate(answer: Answer, context: str) -> tuple[int, int] | None:
    """The answer's characters in its context, without surrounding space: the occurrence nearest its stated offset."""
    text = answer.text.strip()
    stated = max(0, (answer.start or 0) + answer.text.find(text))
    found = [at for at in (context.find(text, stated), context.rfind(text, 0, stated + len(text))) if at >= 0]
    if not text or not found:
        return None
    start = min(found, key=lambda at: abs(at - stated))
    return start, start + len(text)
