"""All that training, evaluation and export know of a kind of model. Axes: B windows."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from qa.config.schema import TrainConfig
from qa.data.split import Split
from qa.data.vocabulary import Vocabulary
from qa.models.spans import SpanLogits
from qa.runtime.windows import Encoding, Tokenized, Windows


class ModelFamily(Protocol):
    """Models that share their tokens, batches, loss and decoding. An instance serves one configuration.

    A batch and the network's output for it may be of any type, since only the family looks inside them.
    """

    config: TrainConfig  # with all that the family has settled, such as a checkpoint's revision
    vocabulary: Vocabulary  # of the corpus, in whose words labelled questions are stored
    encoding: Encoding

    def __init__(self, config: TrainConfig, vocabulary: Vocabulary, assets: Mapping[str, bytes]) -> None:
        """`assets` are the files that `config.model.assets` names."""

    def files(self, corpus: Path) -> dict[str, bytes]:
        """What a stored model needs beside its weights and its manifest."""

    def prepare(self, split: Split) -> Tokenized:
        """The same questions in the same order, in this family's tokens."""

    def batch(self, tokens: Any, windows: Windows, device: torch.device) -> Any:
        """The network's input for these windows."""

    def assemble(self, tensors: Mapping[str, Tensor]) -> Any:
        """The same, from the arrays that the encoding gives."""

    def build(self) -> nn.Module:
        """The network with random weights, which follow from torch's seed."""

    def start(self, network: nn.Module, weights: bytes, file: object) -> None:
        """Replace them with those that a run starts from."""

    def loss(self, output: Any, batch: Any, start: Tensor, end: Tensor) -> Tensor:
        """What training minimises: [B]."""

    def decode(self, output: Any, batch: Any) -> SpanLogits:
        """The logits of the null token, and then of each token of the window."""

    def cost(self) -> dict[str, float]:
        """Parameters and FLOPs, under their names in `qa.scoring.metrics`."""

    def seed(self, network: nn.Module, seed: int) -> None:
        """Reset any random numbers that the network does not draw from torch. It precedes each part of a batch."""

    def compile(self, network: nn.Module) -> None:
        """Apply `torch.compile` to the parts that gain from it."""

    def exported(self, network: nn.Module) -> dict[str, bytes]:
        """The files from which `qa.runtime.exported` makes this encoding again."""
