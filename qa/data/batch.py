"""What a model is given. Axes: B examples, C context tokens, Q question tokens, U distinct words."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from qa.runtime.windows import Windows
from qa.runtime.words import Lexicon, WordTokens, word_arrays
from qa.system.device import is_static

# A GPU needs a graph for each shape, so contexts, questions and distinct words are padded to multiples of these.
BUCKETS = (32, 32, 1024)
AUTOCAST_BUCKETS = (16, 8, 256)  # below fp32, a CPU plans its kernels once for each shape

Layout = tuple[tuple[str, tuple[int, ...], torch.dtype], ...]  # of packed arrays: each one's name, shape and type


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
    # If rows share their context: one row of each distinct context, and which of those each row has.
    repeats: tuple[Tensor, Tensor] | None = None


def to_device(values: np.ndarray, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(values)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def pack(arrays: Mapping[str, np.ndarray], device: torch.device) -> tuple[Tensor, Layout]:
    """All in one row of bytes on the host, to go to `device` in one copy. Wide types come first, to be aligned."""
    ordered = sorted(arrays.items(), key=lambda item: -item[1].itemsize)
    packed = torch.from_numpy(np.concatenate([values.ravel().view(np.uint8) for _, values in ordered]))
    layout = tuple((name, values.shape, getattr(torch, values.dtype.name)) for name, values in ordered)
    return packed.pin_memory() if device.type == "cuda" else packed, layout


def unpack(packed: Tensor, layout: Layout) -> dict[str, Tensor]:
    """Views, which show whatever is copied into `packed` later."""
    pieces = packed.split([math.prod(shape) * dtype.itemsize for _, shape, dtype in layout])
    return {name: piece.view(dtype).view(shape) for (name, shape, dtype), piece in zip(layout, pieces, strict=True)}


def collate(split: WordTokens, lexicon: Lexicon, windows: Windows, device: torch.device) -> Batch:
    on_cpu = AUTOCAST_BUCKETS if torch.is_autocast_enabled("cpu") else (1, 1, 1)
    arrays = word_arrays(split, lexicon, windows, BUCKETS if is_static(device) else on_cpu)
    batch = as_batch({name: to_device(values, device) for name, values in arrays.items()})
    places = split.passage_tokens.offsets[split.passage_of[windows.question]] + windows.offset
    _, first, which = np.unique(places, return_index=True, return_inverse=True)
    if len(first) == len(windows) or is_static(device) or not windows.length.all():
        return batch
    return replace(batch, repeats=(to_device(first, device), to_device(which, device)))


def as_batch(tensors: Mapping[str, Tensor]) -> Batch:
    """From tensors named as `word_arrays` names them."""
    context, question = (
        Text(tensors[f"{text}_tokens"], tensors[f"{text}_mask"], {"match": tensors[f"{text}_match"]})
        for text in ("context", "question")
    )
    return Batch(Words(tensors["word_ids"], tensors["word_vectors"], tensors["word_characters"]), context, question)
