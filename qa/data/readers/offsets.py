"""What a file's offsets count. Tools count characters, UTF-16 units or bytes, and a line end as one or as two."""

import unicodedata
from bisect import bisect_right
from dataclasses import replace
from typing import NamedTuple

from qa.data.answers import is_whole
from qa.data.example import Answer, Example
from qa.system.errors import UserError


class _Counting(NamedTuple):
    encoding: str
    unit: int  # in bytes
    line_end: str | None  # what the tool saw, if not what the file holds
    composed: bool = False  # it saw a letter and its accents as one character

    def length(self, text: str) -> int:
        seen = text.replace("\r\n", "\n").replace("\n", self.line_end) if self.line_end else text
        seen = unicodedata.normalize("NFC", seen) if self.composed else seen
        return len(seen.encode(self.encoding)) // self.unit

    def in_characters(self, offset: int, context: str) -> int:
        if (beyond := offset - self.length(context)) > 0:
            return len(context) + beyond
        return bisect_right(range(len(context) + 1), offset, key=lambda at: self.length(context[:at])) - 1

    def read(self, answer: Answer, context: str) -> Answer:
        """With an offset in characters, and with its text if it had only an end."""
        text, start = answer.text, self.in_characters(answer.start or 0, context)
        if not text and (end := self.in_characters(answer.marked_end or 0, context)) <= len(context):
            text = context[start:end]
        return Answer(text, start, recounted=start != answer.start)

    def fits(self, answer: Answer, context: str) -> bool:
        """Whether the text is there. A span without text should at least be whole words."""
        found = self.read(answer, context)
        text, start = found.text, found.start or 0
        if answer.text:
            return _plain(context[start : start + 2 * len(text)]).startswith(_plain(text))
        return bool(text) and text == text.strip() and is_whole((start, start + len(text)), context)


_CHARACTERS, _UTF_16, _BYTES = ("utf-32-le", 4), ("utf-16-le", 2), ("utf-8", 1)


def in_characters(examples: list[Example]) -> list[Example]:
    """Counted in the way that fits most of the file's answers. Where that misses an answer, the others are tried."""
    stated = [(answer, each.context) for each in examples for answer in each.answers or () if _has_offset(answer)]
    is_from_browser = any(answer.marked_end is not None for answer, _ in stated)
    if not is_from_browser and all(context.startswith(answer.text, answer.start) for answer, context in stated):
        return examples
    units = (_UTF_16, _CHARACTERS, _BYTES) if is_from_browser else (_CHARACTERS, _UTF_16, _BYTES)
    countings = [_Counting(*unit, line_end) for line_end in (None, "\n", "\r\n") for unit in units]
    countings.append(_Counting(*_CHARACTERS, None, composed=True))
    telling = [(answer, context) for answer, context in stated if "\n" in context or not context.isascii()]
    countings.sort(key=lambda counting: -sum(counting.fits(*pair) for pair in telling))

    def recounted(answer: Answer, example: Example) -> Answer:
        if not _has_offset(answer):
            return answer
        fitting = (each for each in countings if answer.text and each.fits(answer, example.context))
        found = next(fitting, countings[0]).read(answer, example.context)
        if not found.text.strip():
            raise UserError(f"question {example.question[:60]!r}: its span holds no text. Mark it again.")
        return found

    return [
        replace(each, answers=each.answers and tuple(recounted(answer, each) for answer in each.answers))
        for each in examples
    ]


def _has_offset(answer: Answer) -> bool:
    return answer.start is not None and (answer.start >= 0 or not answer.text)


def _plain(text: str) -> str:
    return text.replace("\r", "").lower()
