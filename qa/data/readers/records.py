"""What the layouts' records have in common."""

import re
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from qa.data.example import Answer
from qa.system.errors import UserError

_NO_OFFSET = {"", "nan", "na", "<na>", "n/a", "#n/a", "none", "null"}
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.' \u00a0\u202f’]\d{3})+")
_DECIMAL = re.compile(r"[-+]?\d+([.,]\d*)?(e[-+]?\d{1,2})?")


def _offset(value: Any) -> Any:
    """A whole number as spreadsheets write it: `58.0`, `58,0`, `5.80E+01` or `1,234`."""
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    if text in _NO_OFFSET:
        return None
    if _GROUPED.fullmatch(text) and not text.endswith(".000"):  # `58.000` is 58, to three decimals
        return re.sub(r"\D", "", text)
    return float(text.replace(",", ".")) if _DECIMAL.fullmatch(text) else value


Offset = Annotated[int | None, BeforeValidator(_offset)]


class Record(BaseModel):
    """Other keys are ignored. The bound on length makes pydantic check that text is valid Unicode."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_min_length=0)


class AnswerRecord(Record):
    text: str | None
    answer_start: Offset = None
    marked_end: Offset = None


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
    found = (Answer(each.text or "", each.answer_start, each.marked_end) for each in records or ())
    answers = tuple(each for each in found if each.text.strip() or each.marked_end is not None)
    return answers or (() if records is not None and is_impossible is None else None)
