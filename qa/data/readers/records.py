"""What the layouts' records have in common."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from qa.data.example import Answer
from qa.errors import UserError


class Record(BaseModel):
    """Other keys are ignored. The bound on length makes pydantic check that text is valid Unicode."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_min_length=0)


class AnswerRecord(Record):
    text: str
    answer_start: int | None = None


RecordT = TypeVar("RecordT", bound=Record)


def parse(kind: type[RecordT], values: Any, where: str) -> RecordT:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]).lstrip(".")
        cause = "is missing" if problem["type"] == "missing" else f"is {repr(problem['input'])[:40]} ({problem['msg']})"
        raise UserError(f"{where}: {place} {cause}.") from None


def answers_of(records: list[AnswerRecord] | None, is_impossible: bool | None) -> tuple[Answer, ...] | None:
    """None where the file does not say whether there is an answer. A question marked impossible has none."""
    if is_impossible:
        return ()
    answers = tuple(Answer(each.text, each.answer_start) for each in records or () if each.text.strip())
    return answers or (() if records is not None and is_impossible is None else None)
