"""What a model is given. Axes: B examples, C context tokens, Q question tokens, U distinct words."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from qa.data.split import Split
from qa.data.vocabulary import NULL, PADDING, Vocabulary
from qa.data.windows import Windows

MAX_QUESTION = 128  # tokens; the rest of a longer question is not read
# A GPU plans its kernels once per shape, so contexts, questions and distinct words are padded to multiples of these.
BUCKETS = {"cuda": (32, 16, 256)}


@dataclass(frozen=True)
class Words:
    """The distinct words of a batch, so that work on a word is done once."""

    ids: Tensor  # [U], rows of the vocabulary
    vectors: Tensor  # [U, vector_width], frozen; zero for a word without one
    characters: Tensor  # [U, 16]


@dataclass(frozen=True)
class Text:
    """Position 0 is the null token; padding is on the right."""

    tokens: Tensor  # [B, T], indices into the batch's words
    mask: Tensor  # [B, T], false on padding
    features: dict[str, Tensor]  # each [B, T]; "match" is 1 where the token occurs in the other text, in any case


@dataclass(frozen=True)
class Batch:
    words: Words
    context: Text
    question: Text


def to_device(values: np.ndarray, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(values)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def collate(split: Split, vocabulary: Vocabulary, windows: Windows, device: torch.device) -> Batch:
    context_bucket, question_bucket, word_bucket = BUCKETS.get(device.type, (1, 1, 1))
    passages, questions = split.passage_tokens, split.question_tokens
    first = passages.offsets[split.passage_of[windows.question]] + windows.offset
    context = _pad(passages.values, first, windows.length, context_bucket)
    first, after = questions.offsets[windows.question], questions.offsets[windows.question + 1]
    question = _pad(questions.values, first, np.minimum(after - first, MAX_QUESTION), question_bucket)

    distinct, indices = np.unique(np.concatenate([context, question], axis=1), return_inverse=True)
    distinct = np.pad(distinct, (0, -len(distinct) % word_bucket), constant_values=PADDING)
    indices = indices.reshape(len(windows), -1)
    same = split.word_folded[context][:, :, None] == split.word_folded[question][:, None, :]  # [B, C, Q]

    def text(tokens: np.ndarray, index: np.ndarray, match: np.ndarray) -> Text:
        features = {"match": to_device((match & (tokens > NULL)).astype(np.float32), device)}
        return Text(to_device(np.ascontiguousarray(index), device), to_device(tokens != PADDING, device), features)

    rows = split.word_rows[distinct].astype(np.int64)
    words = rows, np.asarray(vocabulary.vectors[rows]), split.word_characters[distinct].astype(np.int64)
    return Batch(
        Words(*(to_device(values, device) for values in words)),
        text(context, indices[:, : context.shape[1]], same.any(2)),
        text(question, indices[:, context.shape[1] :], same.any(1)),
    )


def _pad(values: np.ndarray, first: np.ndarray, length: np.ndarray, bucket: int) -> np.ndarray:
    """Stretches of `values` as rows, each after a null token."""
    width = 1 + max(1, length.max())
    steps = np.arange(width + -width % bucket - 1)
    real = steps < length[:, None]
    rows = np.full((len(first), 1 + len(steps)), PADDING, np.int32)
    rows[:, 0] = NULL
    rows[:, 1:][real] = values[(first[:, None] + steps)[real]]
    return rows
