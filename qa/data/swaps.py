"""Questions without an answer, made from training questions that have one by exchanging a name or a number."""

import copy
from dataclasses import replace

import numpy as np

from qa.runtime.windows import RaggedBuilder, Windows
from qa.runtime.words import UNKNOWN, Lexicon, WordTokens

_NEARBY = 20  # tokens on each side of the answer
_STEM = 4  # letters; "Iraq" in place of "Iraqi" would leave the answer as it was
_NOISE = 0.1, 0.03  # added to the cosines, so that each epoch exchanges another word for another
_OTHER, _NAME, _NUMBER = range(3)


class NameSwaps:
    """The new word is the passage's most similar one, so the question still matches the passage word for word."""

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
