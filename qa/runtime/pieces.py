"""Text as the sub-word pieces of a pretrained encoder. A row is the question and then a window of its passage."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from .errors import UserError
from .windows import Ragged, RaggedBuilder, Tokenized, Windows

_AT_ONCE = 1000  # texts; the tokeniser's own results take a hundred times the room of ours


class Pieces(Tokenized):
    token_starts: Ragged
    token_ends: Ragged

    def characters(self, question: int, first: int, last: int) -> tuple[int, int]:
        """Some tokenisers count the space before a word as a part of it."""
        passage = self.passage_of[question]
        start, end = int(self.token_starts.row(passage)[first]), int(self.token_ends.row(passage)[last])
        text = self.contexts[passage][start:end]
        start += len(text) - len(text.lstrip())
        return start, start + len(text.strip())


class PieceEncoding:
    def __init__(self, tokenizer_json: str, padding: int, max_question: int) -> None:
        from tokenizers import Tokenizer

        self._tokenizer, self._padding, self._max_question = Tokenizer.from_str(tokenizer_json), padding, max_question
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True  # a "[SEP]" in a passage is text like any other
        # The special tokens before the question, between the two texts and after the context, and each part's type.
        pair = self._tokenizer.encode("a", "a")
        marked = zip(pair.special_tokens_mask, pair.ids, pair.type_ids, strict=True)
        parts = [list(part) for _, part in groupby(marked, key=lambda token: token[0])]
        if len(parts) not in (4, 5) or not pair.special_tokens_mask[0]:
            raise UserError("Its tokeniser does not mark a pair of texts, with a special token first.")
        self._marks = [[token[1:] for token in part] for part in [*parts, []][0:5:2]]
        self._types = parts[1][0][2], parts[3][0][2]
        self.overhead = max_question + sum(map(len, self._marks))  # the most tokens in a row that are not the context's

    def encode(self, contexts: Sequence[str], questions: Sequence[str], passage_of: np.ndarray) -> Pieces:
        passages, starts, ends, asked = (RaggedBuilder() for _ in range(4))
        for each in self._encoded(contexts):
            offsets = each.offsets
            passages.append(each.ids)
            starts.append([start for start, _ in offsets])
            ends.append([end for _, end in offsets])
        for each in self._encoded([question.strip() for question in questions]):
            asked.append(each.ids[: self._max_question])
        tokens = Pieces()
        tokens.contexts, tokens.passage_of = contexts, passage_of
        tokens.passage_tokens, tokens.question_tokens = passages.build(), asked.build()
        tokens.token_starts, tokens.token_ends = starts.build(), ends.build()
        tokens.answer_first = tokens.answer_last = np.full(len(questions), -1)
        return tokens

    def _encoded(self, texts: Sequence[str]) -> Iterator[Any]:
        for at in range(0, len(texts), _AT_ONCE):
            yield from self._tokenizer.encode_batch(texts[at : at + _AT_ONCE], add_special_tokens=False)

    def arrays(self, tokens: Tokenized, windows: Windows, bucket: int = 1) -> dict[str, np.ndarray]:
        """`context_places` says where in its row the null token, and then each token of the window, is."""
        before, between, after = self._marks
        rows, begins = [], []
        for question, offset, length in zip(windows.question, windows.offset, windows.length, strict=True):
            asked = [(token, self._types[0]) for token in tokens.question_tokens.row(question).tolist()]
            window = tokens.passage_tokens.row(tokens.passage_of[question])[offset : offset + length]
            rows.append([*before, *asked, *between, *((token, self._types[1]) for token in window.tolist()), *after])
            begins.append(len(before) + len(asked) + len(between))
        lengths = np.array([len(row) for row in rows])
        real = np.arange(lengths.max() + -lengths.max() % bucket) < lengths[:, None]
        ids, types = np.full(real.shape, self._padding, np.int64), np.zeros(real.shape, np.int64)
        ids[real], types[real] = np.concatenate(rows).T
        steps = np.arange(1 + windows.length.max())
        mask = steps <= windows.length[:, None]
        return {
            "piece_ids": ids,
            "piece_types": types,
            "piece_mask": real.astype(np.int64),
            "context_places": np.where(mask & (steps > 0), np.array(begins)[:, None] + steps - 1, 0),
            "context_mask": mask,
        }
