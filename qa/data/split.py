"""One split of a corpus as three Arrow tables: its distinct words, its passages and its questions."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from qa.config import upgrade
from qa.data.answers import find
from qa.data.arrow import lists, map_table, numbers, ragged, write_table
from qa.data.example import Example
from qa.data.identity import passage_key
from qa.data.vocabulary import Vocabulary
from qa.runtime.tokens import Tokenizer
from qa.runtime.windows import Ragged
from qa.runtime.words import WORD_LENGTH, WordTokens, describe_words, index_words
from qa.scoring.languages import ENGLISH

NO_ANSWER, NOT_FOUND = -1, -2  # in place of an answer's first and last token
_TABLES = ("words", "passages", "questions")


class Split(WordTokens):
    """Tokens are indices into `words`, whose first two entries are the padding and the null token."""

    def __init__(self, words: pa.Table, passages: pa.Table, questions: pa.Table) -> None:
        self.words, self.passages, self.questions = words, passages, questions
        self.word_rows = numbers(words["row"])
        self.word_folded = numbers(words["folded"])
        self.word_characters = ragged(words["characters"]).values.reshape(-1, WORD_LENGTH)
        self.passage_tokens = ragged(passages["tokens"])
        self.token_starts = ragged(passages["starts"])
        self.question_tokens = ragged(questions["tokens"])
        self.passage_of = numbers(questions["passage"])
        self.answer_first = numbers(questions["first"])
        self.answer_last = numbers(questions["last"])
        self.scoring: str = questions.schema.metadata[b"scoring"].decode()  # the language whose rules score its answers
        self.is_earlier = b"earlier" in questions.schema.metadata  # see `upgrade.split_tables`

    @classmethod
    def load(cls, folder: Path, name: str) -> "Split":
        words, passages, questions = (map_table(folder / f"{name}.{table}.arrow") for table in _TABLES)
        return cls(words, *upgrade.split_tables(passages, questions))

    def save(self, folder: Path, name: str) -> None:
        for table in _TABLES:
            write_table(getattr(self, table), folder / f"{name}.{table}.arrow")

    def subset(self, questions: np.ndarray) -> "Split":
        """These questions, with their passages only."""
        passages, renumbered = np.unique(self.passage_of[questions], return_inverse=True)
        column = self.questions.column_names.index("passage")
        kept = self.questions.take(questions).set_column(column, "passage", pa.array(renumbered, pa.int32()))
        return Split(self.words, self.passages.take(passages), kept)

    @cached_property
    def ids(self) -> list[str]:
        return self.questions["id"].to_pylist()

    @cached_property
    def answers(self) -> list[list[str]]:
        return self.questions["answers"].to_pylist()

    @cached_property
    def contexts(self) -> list[str]:  # type: ignore[override]
        return self.passages["text"].to_pylist()

    @cached_property
    def word_texts(self) -> list[str]:  # type: ignore[override]
        return self.words["text"].to_pylist()


class TokenizedSplit:
    """Examples, tokenised and aligned: all of a `Split` that does not depend on the vocabulary."""

    def __init__(self, examples: list[Example], tokenizer: Tokenizer, scoring: str = ENGLISH) -> None:
        asked: dict[str, list[int]] = {}
        for index, example in enumerate(examples):
            asked.setdefault(example.context, []).append(index)
        tokens = index_words(tokenizer, asked, (example.question for example in examples))
        self.words = tokens.word_texts

        lengths = np.array([len(word) for word in self.words])
        passage_of, spans = np.empty(len(examples), np.int32), np.empty((2, len(examples)), np.int32)
        for passage, indices in enumerate(asked.values()):
            starts = tokens.token_starts.row(passage)
            ends = starts + lengths[tokens.passage_tokens.row(passage)]
            for index in indices:
                passage_of[index], spans[:, index] = passage, _align(examples[index], starts, ends)

        passages = {
            "title": [examples[indices[0]].title for indices in asked.values()],
            "text": pa.array(asked, pa.large_string()),
            "key": list(map(passage_key, asked)),
            "tokens": lists(tokens.passage_tokens),
            "starts": lists(tokens.token_starts),
        }
        answers = [[answer.text for answer in example.answers or ()] for example in examples]
        questions = {
            "id": [example.id for example in examples],
            "passage": passage_of,
            "text": [example.question for example in examples],
            "tokens": lists(tokens.question_tokens),
            "answers": pa.array(answers, pa.list_(pa.string())),
            "first": spans[0],
            "last": spans[1],
        }
        self.passages, self.questions = pa.table(passages), pa.table(questions, metadata={"scoring": scoring})

    def common_words(self) -> list[str]:
        """Lower-cased words of two or more passages (with their questions), commonest first."""
        lowered, folded = np.unique(np.array([word.lower() for word in self.words], object), return_inverse=True)
        contexts, questions = ragged(self.passages["tokens"]), ragged(self.questions["tokens"])
        passage_of = numbers(self.questions["passage"]).astype(np.int64)
        passages = np.r_[np.arange(len(self.passages)).repeat(contexts.lengths), passage_of.repeat(questions.lengths)]
        pairs = np.unique(passages * len(lowered) + folded[np.r_[contexts.values, questions.values]])
        counts = np.bincount(pairs % len(lowered), minlength=len(lowered))
        return [lowered[index] for index in np.argsort(-counts, kind="stable") if counts[index] >= 2]

    def encode(self, vocabulary: Vocabulary) -> Split:
        rows, folded, characters = describe_words(self.words, vocabulary.rows)
        spelled = lists(Ragged(characters.ravel(), np.arange(len(rows) + 1, dtype=np.int32) * WORD_LENGTH))
        table = pa.table({"text": self.words, "row": rows, "folded": folded, "characters": spelled})
        return Split(table, self.passages, self.questions)


def covering(span: tuple[int, int], starts: np.ndarray, ends: np.ndarray) -> tuple[int, int]:
    """The first and last of the tokens that these characters touch."""
    first, last = int(ends.searchsorted(span[0], side="right")), int(starts.searchsorted(span[1])) - 1
    return (first, last) if first <= last else (NOT_FOUND, NOT_FOUND)


def _align(example: Example, starts: np.ndarray, ends: np.ndarray) -> tuple[int, int]:
    """The first and last token of the first answer that is in the context."""
    for answer in example.answers or ():
        if (span := find(answer, example.context)) and (found := covering(span, starts, ends))[0] >= 0:
            return found
    return (NO_ANSWER, NO_ANSWER) if example.answers == () else (NOT_FOUND, NOT_FOUND)
