"""One split of a corpus as three Arrow tables: its distinct words, its passages and its questions."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from qa.data.arrow import Ragged, map_table, numbers, write_table
from qa.data.example import Example, locate
from qa.data.tokens import Tokenizer
from qa.data.vocabulary import NULL, PADDING, Vocabulary
from qa.languages import ENGLISH

NO_ANSWER, NOT_FOUND = -1, -2  # in place of an answer's first and last token
WORD_LENGTH = 16
ALPHABET, OWN_CHARACTERS = 1024, 512
_TABLES = ("words", "passages", "questions")


class Split:
    """Tokens are indices into `words`, whose first two entries are the padding and the null token."""

    def __init__(self, words: pa.Table, passages: pa.Table, questions: pa.Table) -> None:
        self.words, self.passages, self.questions = words, passages, questions
        self.word_rows = numbers(words["row"])
        self.word_folded = numbers(words["folded"])  # equal for words that differ only in case
        self.word_characters = Ragged.of(words["characters"]).values.reshape(-1, WORD_LENGTH)
        self.passage_tokens = Ragged.of(passages["tokens"])
        self.token_starts = Ragged.of(passages["starts"])
        self.question_tokens = Ragged.of(questions["tokens"])
        self.passage_of = numbers(questions["passage"])
        self.answer_first = numbers(questions["first"])
        self.answer_last = numbers(questions["last"])

    def __len__(self) -> int:
        return len(self.questions)

    @classmethod
    def load(cls, folder: Path, name: str) -> "Split":
        return cls(*(map_table(folder / f"{name}.{table}.arrow") for table in _TABLES))

    def save(self, folder: Path, name: str) -> None:
        for table in _TABLES:
            write_table(getattr(self, table), folder / f"{name}.{table}.arrow")

    def subset(self, questions: np.ndarray) -> "Split":
        """These questions, with their passages only."""
        passages, renumbered = np.unique(self.passage_of[questions], return_inverse=True)
        column = self.questions.column_names.index("passage")
        kept = self.questions.take(questions).set_column(column, "passage", pa.array(renumbered, pa.int32()))
        return Split(self.words, self.passages.take(passages), kept)

    @property
    def scoring(self) -> str:
        """The language whose rules score its answers. Format version 1 knew only English."""
        return (self.questions.schema.metadata or {}).get(b"scoring", ENGLISH.encode()).decode()

    @cached_property
    def ids(self) -> list[str]:
        return self.questions["id"].to_pylist()

    @cached_property
    def answers(self) -> list[list[str]]:
        return self.questions["answers"].to_pylist()

    @cached_property
    def contexts(self) -> list[str]:
        return self.passages["text"].to_pylist()

    def span_text(self, question: int, first: int, last: int) -> str:
        """The exact slice of a question's context from one token to another."""
        passage = self.passage_of[question]
        starts, tokens = self.token_starts.row(passage), self.passage_tokens.row(passage)
        if last >= len(tokens):
            return ""
        return self.contexts[passage][starts[first] : starts[last] + len(self.words["text"][tokens[last]].as_py())]


class _RaggedBuilder:
    def __init__(self) -> None:
        self.values, self.offsets = array("i"), array("i", [0])

    def append(self, values: Iterable[int]) -> None:
        self.values.extend(values)
        self.offsets.append(len(self.values))

    def column(self) -> pa.Array:
        return pa.ListArray.from_arrays(np.array(self.offsets, np.int32), np.array(self.values, np.int32))


class TokenizedSplit:
    """Examples, tokenised and aligned: all of a `Split` that does not depend on the vocabulary."""

    def __init__(self, examples: list[Example], tokenizer: Tokenizer, scoring: str = ENGLISH) -> None:
        self.words = {"": PADDING, " ": NULL}  # neither can be a token
        asked: dict[str, list[int]] = {}
        for index, example in enumerate(examples):
            asked.setdefault(example.context, []).append(index)

        passage_tokens, passage_starts, question_tokens = _RaggedBuilder(), _RaggedBuilder(), _RaggedBuilder()
        passage_of, spans = np.empty(len(examples), np.int32), np.empty((2, len(examples)), np.int32)
        for passage, (context, indices) in enumerate(asked.items()):
            words, starts = tokenizer(context)
            passage_tokens.append(self._indices(words))
            passage_starts.append(starts)
            ends = [start + len(word) for start, word in zip(starts, words, strict=True)]
            for index in indices:
                passage_of[index], spans[:, index] = passage, _align(examples[index], starts, ends)
        for example in examples:
            question_tokens.append(self._indices(tokenizer(example.question).words))

        self.passages = pa.table(
            {
                "title": [examples[indices[0]].title for indices in asked.values()],
                "text": pa.array(asked, pa.large_string()),
                "tokens": passage_tokens.column(),
                "starts": passage_starts.column(),
            }
        )
        answers = [[answer.text for answer in example.answers or ()] for example in examples]
        self.questions = pa.table(
            {
                "id": [example.id for example in examples],
                "passage": passage_of,
                "text": [example.question for example in examples],
                "tokens": question_tokens.column(),
                "answers": pa.array(answers, pa.list_(pa.string())),
                "first": spans[0],
                "last": spans[1],
            },
            metadata={"scoring": scoring},
        )

    def _indices(self, words: list[str]) -> list[int]:
        return [self.words.setdefault(word, len(self.words)) for word in words]

    def common_words(self) -> list[str]:
        """Lower-cased words of two or more passages (with their questions), commonest first."""
        lowered, folded = np.unique(np.array([word.lower() for word in self.words], object), return_inverse=True)
        contexts, questions = Ragged.of(self.passages["tokens"]), Ragged.of(self.questions["tokens"])
        passage_of = numbers(self.questions["passage"]).astype(np.int64)
        passages = np.r_[np.arange(len(self.passages)).repeat(contexts.lengths), passage_of.repeat(questions.lengths)]
        pairs = np.unique(passages * len(lowered) + folded[np.r_[contexts.values, questions.values]])
        counts = np.bincount(pairs % len(lowered), minlength=len(lowered))
        return [lowered[index] for index in np.argsort(-counts, kind="stable") if counts[index] >= 2]

    def encode(self, vocabulary: Vocabulary) -> Split:
        words, cases = list(self.words), dict[str, int]()
        characters = _RaggedBuilder()
        for word in words:
            codes = [_character_id(character) for character in word[:WORD_LENGTH]]
            characters.append(codes + [0] * (WORD_LENGTH - len(codes)))
        table = pa.table(
            {
                "text": words,
                "row": pa.array([PADDING, NULL, *map(vocabulary.row, words[2:])], pa.int32()),
                "folded": pa.array([cases.setdefault(word.lower(), len(cases)) for word in words], pa.int32()),
                "characters": characters.column(),
            }
        )
        return Split(table, self.passages, self.questions)


def _character_id(character: str) -> int:
    """Latin letters have ids of their own; other scripts share the upper half. So no alphabet needs storing."""
    code = ord(character)
    return code if code < OWN_CHARACTERS else OWN_CHARACTERS + code % (ALPHABET - OWN_CHARACTERS)


def _align(example: Example, starts: list[int], ends: list[int]) -> tuple[int, int]:
    """The first and last token of the first answer that is in the context."""
    for answer in example.answers or ():
        if span := locate(answer, example.context):
            first, last = bisect_right(ends, span[0]), bisect_left(starts, span[1]) - 1
            if first <= last:
                return first, last
    return (NO_ANSWER, NO_ANSWER) if example.answers == () else (NOT_FOUND, NOT_FOUND)
