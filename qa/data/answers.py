"""From an answer as a file gives it to its place in the context."""

import functools
import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from qa.data.example import Answer, Example
from qa.data.identity import QUOTES, folded
from qa.scoring.languages import UNSPACED

Span = tuple[int, int]  # in characters; the end is not included

_MARKERS = ("ANSWERNOTFOUND", "CANNOTANSWER")  # SubjQA's and QuAC's; both also append theirs to each context
_MISSING_VALUES = ("nan", "<na>")  # as pandas prints them
_WORD = re.compile(rf"{UNSPACED.pattern}|(?:(?!{UNSPACED.pattern})\w)+")
_SENTENCE_END = re.compile(r"(?<!\b\w)[.!?]\s|(?<=\d)[.!?]\s|[\n。！？।]")  # not the stop after an initial
_STEM = 4  # letters, so that `opened` matches `open`
_NEAR = 50  # characters, at which a word counts half as much as one beside the answer
_INSIDE_NUMBER = re.compile(r"(?<=\d)[.,]\d|(?<=\d[.,])\d")


def without_markers(example: Example) -> Example:
    """Drops what data sets and pandas write in place of an answer. If nothing is left, the question has none."""
    if not example.answers:
        return example
    real = tuple(answer for answer in example.answers if not _is_marker(answer.text.strip(), example.context))
    return example if real == example.answers else replace(example, answers=real)


def _is_marker(text: str, context: str) -> bool:
    if text.lower() in _MISSING_VALUES:  # "NaN" can also be a true answer
        return not _loose(text, context)
    return text.upper() in _MARKERS


def placed(example: Example) -> Example:
    """Each answer as its context spells it, with its true offset. One that is not there loses its offset."""
    if not example.answers:
        return example
    spans = [find(answer, example.context, example.question) for answer in example.answers]
    answers = (
        Answer(example.context[span[0] : span[1]], span[0]) if span else Answer(answer.text)
        for answer, span in zip(example.answers, spans, strict=True)
    )
    return replace(example, answers=tuple(answers))


def is_repaired(example: Example) -> bool:
    """Whether its first answer was not at its stated offset, and one was found."""
    if not example.answers:
        return False
    first = example.answers[0]
    as_stated = first.start is not None and first.start >= 0 and example.context.startswith(first.text, first.start)
    return (first.recounted or not as_stated) and any(find(answer, example.context) for answer in example.answers)


def is_guessed(example: Example) -> bool:
    """Whether its first answer has no offset, and could be in several places."""
    if not example.answers or _has_offset(example.answers[0]):
        return False
    return len(_places(example.answers[0], example.context)) > 1


def find(answer: Answer, context: str, question: str = "") -> Span | None:
    """Of its places, the one nearest to the stated offset. Without one, the one that fits the question best."""
    places = _places(answer, context)
    if len(places) > 1 and not _has_offset(answer):
        return _best_fit(places, context, question)
    return min(places, key=lambda span: abs(span[0] - _stated(answer)), default=None)


def _has_offset(answer: Answer) -> bool:
    return answer.start is not None and answer.start >= 0


def _stated(answer: Answer) -> int:
    return (answer.start or 0) + len(answer.text) - len(answer.text.lstrip())


def _places(answer: Answer, context: str) -> list[Span]:
    """The stated offset, if the answer is there. Otherwise all places of the best kind that the context has.

    The same text as whole words is best, so that `5` is not placed in `2015`. Next come the words that `_loose` finds,
    and last the same text inside a word.
    """
    text, stated, has_offset = answer.text.strip(), _stated(answer), _has_offset(answer)
    if not text:
        return []
    if has_offset and context.startswith(text, stated):
        return [(stated, stated + len(text))]
    exact = [(at, at + len(text)) for at in _occurrences(text, context)]
    whole = [span for span in exact if is_whole(span, context)]
    if whole and not has_offset:
        return whole
    forms = dict.fromkeys([text, text.strip(QUOTES), re.sub(r"^(\d+)\.0$", r"\1", text)])  # pandas writes 7 as `7.0`
    loose = next(filter(None, (_loose(form, context) for form in forms)), [])
    return [span for span in loose if has_offset and span[0] == stated] or whole or loose or exact


def _best_fit(places: list[Span], context: str, question: str) -> Span:
    """Each word of the question counts for being near, and for being in the same sentence. A rare word counts more.

    Of 366 answers of SQuAD's dev set that occur more than once, this places 304 rightly, and the first place 259.
    """
    starts, stops = _outline(context)
    words = [word for word in _WORD.findall(question) if len(word) >= _STEM or not word.islower()]  # not `the` or `of`
    asked = [starts[stem] for stem in sorted(set(map(_stem, words))) if stem in starts]

    def closeness(at: int, span: Span) -> float:
        in_sentence = bisect_left(stops, at) == bisect_left(stops, span[0])
        return (1 if in_sentence else 0) + _NEAR / (_NEAR + max(span[0] - at, at - span[1]))

    def fit(span: Span) -> float:
        total = 0.0
        for each in asked:
            before, after = bisect_left(each, span[0]), bisect_left(each, span[1])
            beside = each[max(0, before - 1) : before] + each[after : after + 1]
            total += max((closeness(at, span) for at in beside), default=0) / len(each) ** 0.5
        return total

    return max(places, key=fit)


@functools.lru_cache(maxsize=4)
def _outline(context: str) -> tuple[dict[str, list[int]], list[int]]:
    """Where the words of each stem begin, and where sentences end."""
    starts = defaultdict(list)
    for word in _WORD.finditer(context):
        starts[_stem(word[0])].append(word.start())
    return starts, [stop.start() for stop in _SENTENCE_END.finditer(context)]


def _stem(word: str) -> str:
    return word.casefold()[:_STEM]


def _occurrences(text: str, context: str) -> Iterator[int]:
    at = -1
    while text and (at := context.find(text, at + 1)) >= 0:
        yield at


def is_whole(span: Span, context: str) -> bool:
    return not any(_splits_word(context, at) for at in span)


def _splits_word(context: str, at: int) -> bool:
    if not 0 < at < len(context):
        return False
    pair = context[at - 1 : at + 1]
    in_word = all(unicodedata.category(each)[0] in "LMN" for each in pair) and not UNSPACED.search(pair)
    return in_word or bool(_INSIDE_NUMBER.match(context, at))


def _loose(text: str, context: str) -> list[Span]:
    """The whole words that equal the text, apart from case, spacing, the kind of quote or dash, and Unicode form."""
    wanted, (plain, starts, ends) = folded(text), _by_letter(context)
    spans = [(starts[at], ends[at + len(wanted) - 1]) for at in _occurrences(wanted, plain)]
    # Folding the span again rules out a match that ends within a letter, such as `e` in `é`.
    return [span for span in spans if is_whole(span, context) and folded(context[span[0] : span[1]]) == wanted]


@functools.lru_cache(maxsize=4)  # a passage's questions come together
def _by_letter(text: str) -> tuple[str, list[int], list[int]]:
    """The folded text, and for each of its characters the start and end of the letter that it came from."""
    parts, starts, ends = [], [], []
    letters = [at for at, character in enumerate(text) if not at or not unicodedata.combining(character)]
    for start, end in pairwise([*letters, len(text)]):  # each with the accents that follow it
        parts.append(part := _fold_letter(text[start:end]))
        starts += [start] * len(part)
        ends += [end] * len(part)
    return "".join(parts), starts, ends


_fold_letter = functools.lru_cache(maxsize=2**16)(folded)
