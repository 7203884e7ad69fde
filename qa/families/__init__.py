"""All that training, evaluation and export know of a kind of model. Axes: B windows.

A new family is a module in this folder, and a line in `FAMILIES`.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from qa.config.schema import BiDAFConfig, CustomConfig, QANetConfig, TrainConfig, TransformerConfig
from qa.data.ceiling import with_answer_limit
from qa.data.corpus import Corpus
from qa.data.split import Split
from qa.data.vocabulary import Vocabulary
from qa.families.transformer import TransformerFamily
from qa.families.words import WordFamily
from qa.models.spans import SpanLogits
from qa.pretrained.start import assets_of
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

    def static_arrays(self, tokens: Any, windows: Windows) -> dict[str, np.ndarray]:
        """What a GPU's training step is sent for these windows. Their shapes are few."""

    def assemble(self, tensors: Mapping[str, Tensor]) -> Any:
        """The network's input, from those arrays or from the encoding's."""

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


FAMILIES: dict[type, type[ModelFamily]] = {  # by the class of `config.model`
    BiDAFConfig: WordFamily,
    QANetConfig: WordFamily,
    CustomConfig: WordFamily,
    TransformerConfig: TransformerFamily,
}


def family_of(config: TrainConfig, vocabulary: Vocabulary, assets: Mapping[str, bytes] | None = None) -> ModelFamily:
    """Unless the `assets` are given, they are read, or fetched, from what the run starts from."""
    return FAMILIES[type(config.model)](config, vocabulary, assets_of(config) if assets is None else assets)


def stored_family(config: TrainConfig, folder: Path) -> ModelFamily:
    vocabulary = Vocabulary.load(folder) if config.model.reads_vectors else Vocabulary.empty()
    return family_of(config, vocabulary, assets_of(config, folder))


def settled_family(config: TrainConfig, corpus: Corpus, assets: Mapping[str, bytes] | None = None) -> ModelFamily:
    """With `max_answer: auto` replaced by a number of the family's own tokens."""
    family = family_of(config, corpus.vocabulary, assets)
    if config.max_answer == "auto":
        family.config = with_answer_limit(family.config, family.prepare(corpus.train))
    return family
