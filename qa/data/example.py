"""One question, as every reader gives it."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    start: int | None = None  # in characters, once the file is read
    marked_end: int | None = None  # of a span marked in a browser, whose text may be missing. Only readers see it
    recounted: bool = field(default=False, compare=False)  # the file counted its start otherwise than in characters


@dataclass(frozen=True, slots=True)
class Example:
    id: str
    context: str
    question: str
    answers: tuple[Answer, ...] | None = None  # empty: unanswerable; None: the file does not say
    title: str = ""
    file_id: str = field(default="", compare=False)  # as its file has it, where it may be missing or shared
