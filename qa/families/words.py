"""Readers of whole words and their vectors: BiDAF, QANet, and the user's own models."""

import functools
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from qa.config.schema import TrainConfig
from qa.data.batch import BUCKETS, Batch, as_batch, collate
from qa.data.split import Split
from qa.data.vocabulary import VOCABULARY_FILES, Vocabulary
from qa.models.embedding import Embedding
from qa.models.encoder import Encoder
from qa.models.factory import build_model, load_weights, model_cost
from qa.models.spans import SpanLogits, check_output, training_loss
from qa.runtime import exported, packed
from qa.runtime.windows import Encoding, Windows
from qa.runtime.words import WordEncoding, WordTokens, word_arrays
from qa.system.files import json_bytes


class WordFamily:
    def __init__(self, config: TrainConfig, vocabulary: Vocabulary, assets: Mapping[str, bytes]) -> None:
        self.config, self.vocabulary = config, vocabulary
        self.encoding: Encoding = WordEncoding(config.corpus.language, vocabulary)
        self._vectors: Tensor | None = None  # held for as long as a graph may read it

    def files(self, corpus: Path) -> dict[str, bytes]:
        return {name: (corpus / name).read_bytes() for name in VOCABULARY_FILES}

    def prepare(self, split: Split) -> Split:
        return split  # a corpus is stored as words

    def batch(self, tokens: WordTokens, windows: Windows, device: torch.device) -> Batch:
        return collate(tokens, self.vocabulary, windows, device)

    def static_arrays(self, tokens: WordTokens, windows: Windows) -> dict[str, np.ndarray]:
        return word_arrays(tokens, None, windows, BUCKETS)

    def assemble(self, tensors: Mapping[str, Tensor]) -> Batch:
        if "word_vectors" in tensors:
            return as_batch(tensors)
        if self._vectors is None:
            self._vectors = _vectors_on(self.vocabulary, tensors["word_ids"].device)
        return as_batch({**tensors, "word_vectors": self._vectors[tensors["word_ids"]]})

    def build(self) -> nn.Module:
        return build_model(self.config.model, self.vocabulary.inputs)

    def start(self, network: nn.Module, weights: bytes, file: object) -> None:
        load_weights(network, weights, file)

    def loss(self, output: SpanLogits, batch: Batch, start: Tensor, end: Tensor) -> Tensor:
        check_output(output, batch.context.mask)
        return training_loss(output, batch.context.mask, start, end)

    def decode(self, output: SpanLogits, batch: Batch) -> SpanLogits:
        check_output(output, batch.context.mask)
        return output

    def cost(self) -> dict[str, float]:
        return model_cost(self.config.model, self.vocabulary.inputs)

    def seed(self, network: nn.Module, seed: int) -> None:
        for number, encoder in enumerate(_encoders(network)):
            encoder.draws.seed(seed << 8 | number)

    def compile(self, network: nn.Module) -> None:
        for encoder in _encoders(network):
            encoder.compile_sublayers()

    def exported(self, network: nn.Module) -> dict[str, bytes]:
        embedding, vectors = getattr(network, "embedding", None), self.vocabulary.vectors
        projection = None  # the user's own model may read a vector in any way
        if isinstance(embedding, Embedding):
            projection = embedding.projection.weight.detach().cpu().numpy()[:, : vectors.shape[1]]
        return {
            exported.ENCODING: json_bytes({"kind": "words", "language": self.config.corpus.language}),
            exported.WORDS: packed.pack(self.vocabulary.rows, vectors, projection),
        }


@functools.lru_cache(maxsize=1)  # for trial after trial, and for all folds
def _vectors_on(vocabulary: Vocabulary, device: torch.device) -> Tensor:
    return torch.from_numpy(np.array(vocabulary.vectors, order="C")).to(device)


def _encoders(network: nn.Module) -> list[Encoder]:
    return [module for module in network.modules() if isinstance(module, Encoder)]
