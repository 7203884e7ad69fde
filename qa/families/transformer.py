"""Pretrained encoders, which read sub-word pieces."""

import functools
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from qa.config.schema import TrainConfig, TransformerConfig
from qa.data.batch import BUCKETS, to_device
from qa.data.split import Split, covering
from qa.data.vocabulary import Vocabulary
from qa.models.factory import flops, load_weights, read_weights
from qa.models.library import transformers
from qa.models.spans import SpanLogits, training_loss
from qa.models.transformer import Transformer, layers_of
from qa.pretrained.described import ENCODER, TOKENIZER, Described
from qa.runtime import exported
from qa.runtime.pieces import PieceEncoding, Pieces
from qa.runtime.windows import Encoding, Tokenized, Windows
from qa.scoring import metrics
from qa.system.device import is_static
from qa.system.files import json_bytes

TYPICAL_PIECES = 175  # of a SQuAD question with its context

Tensors = Mapping[str, Tensor]


class TransformerFamily:
    def __init__(self, config: TrainConfig, vocabulary: Vocabulary, assets: Mapping[str, bytes]) -> None:
        assert isinstance(config.model, TransformerConfig)
        transformers()
        self._assets, self._described = assets, Described.model_validate_json(assets[ENCODER])
        self._described.check(config)
        self._model = config.model.model_copy(update={"revision": self._described.revision})
        self._pieces = _encoding(assets[TOKENIZER], self._described.padding, self._described.max_question)
        self.config, self.vocabulary = config.model_copy(update={"model": self._model}), vocabulary
        self.encoding: Encoding = self._pieces

    def files(self, corpus: Path) -> dict[str, bytes]:
        trained = self._described.model_copy(update={"has_head": True})
        layers = {"layers": self._model.layers or trained.layers}
        return {**self._assets, ENCODER: json_bytes(trained.model_dump() | layers)}

    def prepare(self, split: Split) -> Pieces:
        return in_pieces(split, self._pieces)

    def batch(self, tokens: Tokenized, windows: Windows, device: torch.device) -> Tensors:
        arrays = self.static_arrays(tokens, windows) if is_static(device) else self._pieces.arrays(tokens, windows)
        pieces = {name: each[:, : self._described.positions] for name, each in arrays.items()}
        return {name: to_device(np.ascontiguousarray(each), device) for name, each in pieces.items()}

    def static_arrays(self, tokens: Tokenized, windows: Windows) -> dict[str, np.ndarray]:
        arrays = self._pieces.arrays(tokens, windows, BUCKETS[0])
        width = min(arrays["piece_ids"].shape[1], self._described.positions)  # a bucket may overshoot
        return {name: np.pad(each, ((0, 0), (0, width)))[:, :width] for name, each in arrays.items()}

    def assemble(self, tensors: Tensors) -> Tensors:
        return tensors

    def build(self) -> Transformer:
        return Transformer(self._model, self._described.architecture)

    def start(self, network: nn.Module, weights: bytes, file: object) -> None:
        """The file may have more layers than are kept. If it has no span head, the random one stays."""
        assert isinstance(network, Transformer)
        given, own = read_weights(weights, file), network.state_dict()
        head = {name: own[name] for name in network.head()}
        load_weights(network, head | {name: each for name, each in given.items() if name in own}, file)

    def loss(self, output: SpanLogits, batch: Tensors, start: Tensor, end: Tensor) -> Tensor:
        return training_loss(output, batch["context_mask"], start, end)

    def decode(self, output: SpanLogits, batch: Tensors) -> SpanLogits:
        return output

    def cost(self) -> dict[str, float]:
        """Frozen parameters count too, since a model that is used holds them all."""
        with torch.random.fork_rng(devices=[]):
            reader = self.build().eval().reader
        ids = torch.zeros(1, min(TYPICAL_PIECES, self._described.positions), dtype=torch.long)
        parameters = sum(each.numel() for each in reader.parameters())
        return {metrics.PARAMETERS: parameters, metrics.FLOPS: flops(reader, ids)}

    def seed(self, network: nn.Module, seed: int) -> None:
        """It draws from torch alone."""

    def compile(self, network: nn.Module) -> None:
        for layer in layers_of(network.reader):
            layer.compile(dynamic=True)

    def exported(self, network: nn.Module) -> dict[str, bytes]:
        settings = self._described.model_dump(include={"padding", "max_question"})
        return {exported.ENCODING: json_bytes({"kind": "pieces", **settings}), TOKENIZER: self._assets[TOKENIZER]}


@functools.lru_cache(maxsize=4)
def _encoding(tokenizer: bytes, padding: int, max_question: int) -> PieceEncoding:
    return PieceEncoding(tokenizer.decode(), padding, max_question)


@functools.lru_cache(maxsize=6)  # a worker meets the same splits in trial after trial
def in_pieces(split: Split, encoding: PieceEncoding) -> Pieces:
    pieces = encoding.encode(split.contexts, split.questions["text"].to_pylist(), split.passage_of)
    labels = np.stack([split.answer_first, split.answer_last], axis=1)
    for question in np.flatnonzero(split.answer_first >= 0).tolist():
        passage, span = split.passage_of[question], split.characters(question, *labels[question])
        labels[question] = covering(span, pieces.token_starts.row(passage), pieces.token_ends.row(passage))
    pieces.answer_first, pieces.answer_last = labels.T
    return pieces
