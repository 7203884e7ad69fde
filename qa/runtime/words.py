"""Text as whole words, with their vectors and characters. Axes: B windows, C context and Q question tokens."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from .tokens import Tokenizer
from .windows import Ragged, RaggedBuilder, Tokenized, Windows

PADDING, NULL, UNKNOWN = 0, 1, 2
WORD_LENGTH = 16
ALPHABET, OWN_CHARACTERS = 1024, 512
MAX_QUESTION = 128  # tokens; the rest of a longer question is not read


class Lexicon(Protocol):
    """Words and their frozen vectors."""

    @property
    def rows(self) -> Mapping[str, int]: ...

    def vectors_of(self, rows: np.ndarray) -> np.ndarray: ...


def spellings(word: str) -> tuple[str, ...]:
    """The forms under which a word is looked up, best first."""
    return word, word.lower(), word.capitalize(), word.upper()


def row_of(word: str, rows: Mapping[str, int]) -> int:
    if word in rows:
        return rows[word]
    return next((rows[form] for form in spellings(word) if form in rows), UNKNOWN)


def describe_words(words: list[str], rows: Mapping[str, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each word's row, a number that it shares with its other cases, and its characters.

    Latin letters have ids of their own; other scripts share the upper half. So no alphabet needs storing.
    """
    cases: dict[str, int] = {}
    codes = np.array(words, f"U{WORD_LENGTH}").view(np.int32).reshape(-1, WORD_LENGTH)
    return (
        np.array([PADDING, NULL, *(row_of(word, rows) for word in words[2:])], np.int32),
        np.array([cases.setdefault(word.lower(), len(cases)) for word in words], np.int32),
        np.where(codes < OWN_CHARACTERS, codes, OWN_CHARACTERS + codes % (ALPHABET - OWN_CHARACTERS)),
    )


class WordTokens(Tokenized):
    word_texts: list[str]
    word_rows: np.ndarray
    word_folded: np.ndarray  # equal for words that differ only in case
    word_characters: np.ndarray
    token_starts: Ragged

    def characters(self, question: int, first: int, last: int) -> tuple[int, int]:
        passage = self.passage_of[question]
        starts, word = self.token_starts.row(passage), self.passage_tokens.row(passage)[last]
        return int(starts[first]), int(starts[last]) + len(self.word_texts[word])


def index_words(tokenizer: Tokenizer, contexts: Iterable[str], questions: Iterable[str]) -> WordTokens:
    """Only the tokens, as indices into `word_texts`, whose first two entries are the padding and the null token."""
    known = {"": PADDING, " ": NULL}  # neither can be a token
    passages, starts, asked, indexed = RaggedBuilder(), RaggedBuilder(), RaggedBuilder(), WordTokens()
    for tokens in map(tokenizer, contexts):
        passages.append([known.setdefault(word, len(known)) for word in tokens.words])
        starts.append(tokens.starts)
    for tokens in map(tokenizer, questions):
        asked.append([known.setdefault(word, len(known)) for word in tokens.words])
    indexed.word_texts, indexed.question_tokens = list(known), asked.build()
    indexed.passage_tokens, indexed.token_starts = passages.build(), starts.build()
    return indexed


class WordEncoding:
    def __init__(self, language: str, lexicon: Lexicon) -> None:
        self._language, self.lexicon = language, lexicon

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return Tokenizer(self._language)

    def encode(self, contexts: Sequence[str], questions: Sequence[str], passage_of: np.ndarray) -> WordTokens:
        tokens, rows = index_words(self._tokenizer, contexts, questions), self.lexicon.rows
        tokens.contexts, tokens.passage_of = contexts, passage_of
        tokens.word_rows, tokens.word_folded, tokens.word_characters = describe_words(tokens.word_texts, rows)
        tokens.answer_first = tokens.answer_last = np.full(len(questions), -1)
        return tokens

    def arrays(self, tokens: Any, windows: Windows) -> dict[str, np.ndarray]:
        return word_arrays(tokens, self.lexicon, windows)


def word_arrays(
    tokens: WordTokens, lexicon: Lexicon | None, windows: Windows, buckets: tuple[int, int, int] = (1, 1, 1)
) -> dict[str, np.ndarray]:
    """Contexts, questions and distinct words are padded to multiples of their `buckets`. Vectors need a `lexicon`."""
    passages, questions = tokens.passage_tokens, tokens.question_tokens
    first = passages.offsets[tokens.passage_of[windows.question]] + windows.offset
    context = _pad(passages.values, first, windows.length, buckets[0])
    first, after = questions.offsets[windows.question], questions.offsets[windows.question + 1]
    question = _pad(questions.values, first, np.minimum(after - first, MAX_QUESTION), buckets[1])

    used, places = np.zeros(len(tokens.word_rows), bool), np.empty(len(tokens.word_rows), np.int64)
    used[context] = used[question] = True  # several times as fast as sorting the tokens
    distinct = np.flatnonzero(used)
    places[distinct] = np.arange(len(distinct))
    distinct = np.concatenate([distinct, np.full(-len(distinct) % buckets[2], PADDING)])
    rows = tokens.word_rows[distinct].astype(np.int64)
    same = tokens.word_folded[question][:, :, None] == tokens.word_folded[context][:, None, :]  # [B, Q, C]
    return {
        "word_ids": rows,
        **({} if lexicon is None else {"word_vectors": lexicon.vectors_of(rows)}),
        "word_characters": tokens.word_characters.take(distinct, 0).astype(np.int64),
        "context_tokens": places[context],
        "context_mask": context != PADDING,
        "context_match": (same.any(1) & (context > NULL)).astype(np.float32),
        "question_tokens": places[question],
        "question_mask": question != PADDING,
        "question_match": (same.any(2) & (question > NULL)).astype(np.float32),
    }


def _pad(values: np.ndarray, first: np.ndarray, length: np.ndarray, bucket: int) -> np.ndarray:
    """Stretches of `values` as rows, each after a null token."""
    width = 1 + max(1, length.max())
    steps = np.arange(width + -width % bucket - 1)
    real = steps < length[:, None]
    rows = np.full((len(first), 1 + len(steps)), PADDING, np.int64)
    rows[:, 0] = NULL
    rows[:, 1:][real] = values[(first[:, None] + steps)[real]]
    return rows
