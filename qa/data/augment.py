"""How training alters its windows. Crops teach nearly as much as a whole context, in less time."""

import copy
from dataclasses import replace

import numpy as np

from qa.runtime.windows import RaggedBuilder, Tokenized, Windows
from qa.runtime.words import UNKNOWN, Lexicon, WordTokens

_SPREAD = np.hanning(31)  # how much a match counts towards the places around it
_NEARBY = 20  # tokens on each side of the answer
_STEM = 4  # letters; "Iraq" in place of "Iraqi" would leave the answer as it was
_NOISE = 0.1, 0.03  # added to the cosines, so that each epoch exchanges another word for another
_OTHER, _NAME, _NUMBER = range(3)


def cropped(tokens: Tokenized, windows: Windows, size: int, seed: int) -> Windows:
    """At most `size` tokens of each window, around its answer. An answer that is longer keeps all of its own.

    A window without an answer is cut around the place that is most like its question. Any other part would be easy to
    turn down, and would teach that whatever resembles the question answers it.
    """
    first, last = windows.start - 1, windows.end - 1
    for row in np.flatnonzero((windows.start == 0) & (windows.length > size)).tolist():
        first[row] = last[row] = _most_like_question(tokens, windows, row)
    length = np.minimum(windows.length, np.maximum(size, last - first + 1))
    share_before = np.random.RandomState(seed % 2**32).uniform(0.2, 0.8, len(windows))
    shift = (first - (share_before * (length - (last - first + 1))).astype(int)).clip(0, windows.length - length)
    start, end = (np.where(label > 0, label - shift, 0) for label in (windows.start, windows.end))
    return replace(windows, offset=windows.offset + shift, length=length, start=start, end=end)


def _most_like_question(tokens: Tokenized, windows: Windows, row: int) -> int:
    """A word of the question counts for less, the more often the window has it."""
    question, offset = windows.question[row], windows.offset[row]
    context = tokens.passage_tokens.row(tokens.passage_of[question])[offset : offset + windows.length[row]]
    same = context[:, None] == tokens.question_tokens.row(question)
    matches = (same / same.sum(0).clip(min=1)).sum(1)
    return int(np.convolve(matches, _SPREAD)[len(_SPREAD) // 2 :][: len(context)].argmax())


class NameSwaps:
    """Questions without an answer, made from those that have one by exchanging a name or a number.

    The new word is the passage's most similar one, so the question still matches the passage word for word.
    """

    def __init__(self, tokens: WordTokens, lexicon: Lexicon) -> None:
        self._tokens, self._lexicon = tokens, lexicon
        folded, initials = tokens.word_folded, tokens.word_characters[:, 0].astype(np.uint32).view("U1")
        counts, capital = np.bincount(tokens.passage_tokens.values, minlength=len(folded)), np.char.isupper(initials)
        mostly_capital = np.bincount(folded, np.where(capital, counts, -counts))[folded] > 0  # unlike "The"
        kinds = np.select([capital & mostly_capital, np.char.isdigit(initials)], [_NAME, _NUMBER], _OTHER)
        self._kinds = np.where(tokens.word_rows == UNKNOWN, _OTHER, kinds)
        self._stems = np.unique([word[:_STEM].lower() for word in tokens.word_texts], return_inverse=True)[1]

    def apply(self, windows: Windows, share: float, seed: int) -> tuple[WordTokens, Windows]:
        """Tokens that hold one question for each window, and the windows relabelled. `share` of those with an answer
        are drawn, and each of them is changed if it has a word to exchange."""
        rng, questions = np.random.RandomState(seed % 2**32), RaggedBuilder()
        drawn = (windows.start > 0) & (rng.uniform(size=len(windows)) < share)
        changed = np.zeros(len(windows), bool)
        for row, question in enumerate(windows.question.tolist()):
            words = self._tokens.question_tokens.row(question).copy()
            if drawn[row] and (found := self._exchange(question, rng)):
                words[found[0]], changed[row] = found[1], True
            questions.append(words.tolist())
        tokens = copy.copy(self._tokens)
        tokens.question_tokens, tokens.passage_of = questions.build(), tokens.passage_of[windows.question]
        start, end = (np.where(changed, 0, label) for label in (windows.start, windows.end))
        return tokens, replace(windows, question=np.arange(len(windows)), start=start, end=end)

    def _exchange(self, question: int, rng: np.random.RandomState) -> tuple[int, int] | None:
        """The place of a question's word that is also near its answer, and the word to put there."""
        tokens, kinds, stems = self._tokens, self._kinds, self._stems
        asked, passage = tokens.question_tokens.row(question), tokens.passage_tokens.row(tokens.passage_of[question])
        near = passage[max(0, tokens.answer_first[question] - _NEARBY) : tokens.answer_last[question] + _NEARBY + 1]
        places = np.flatnonzero((kinds[asked] != _OTHER) & np.isin(stems[asked], stems[near]))
        others = np.unique(passage[(kinds[passage] != _OTHER) & ~np.isin(stems[passage], stems[asked])])
        if not (alike := kinds[asked[places], None] == kinds[others]).any():
            return None
        cosines = self._directions(asked[places]) @ self._directions(others).T
        cosines = cosines + _NOISE[0] * rng.gumbel(size=(len(places), 1)) + _NOISE[1] * rng.gumbel(size=len(others))
        place, other = divmod(int(np.where(alike, cosines, -np.inf).argmax()), len(others))
        return int(places[place]), int(others[other])

    def _directions(self, words: np.ndarray) -> np.ndarray:
        vectors = self._lexicon.vectors_of(self._tokens.word_rows[words])
        return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6)
