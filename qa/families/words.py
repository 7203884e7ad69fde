"""Readers of whole words and their vectors: BiDAF, QANet, and the user's own models."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from qa.config import TrainConfig
from qa.data.batch import Batch, collate
from qa.data.split import Split
from qa.data.vocabulary import Vocabulary
from qa.data.windows import Windows
from qa.decode import best_spans
from qa.families.base import Decoded
from qa.models.encoder import Encoder
from qa.models.factory import build_model, model_cost
from qa.models.spans import SpanLogits, check_output, span_nll, training_loss


@dataclass(frozen=True)
class WordFamily:
    config: TrainConfig
    vocabulary: Vocabulary

    def prepare(self, split: Split) -> Split:
        return split  # a corpus is stored as words

    def batch(self, split: Split, windows: Windows, device: torch.device) -> Batch:
        return collate(split, self.vocabulary, windows, device)

    def build(self) -> nn.Module:
        return build_model(self.config.model, self.vocabulary.inputs)

    def loss(self, output: SpanLogits, batch: Batch, start: Tensor, end: Tensor) -> Tensor:
        check_output(output, batch.context.mask)
        return training_loss(output, batch.context.mask, start, end)

    def decode(self, output: SpanLogits, batch: Batch, start: Tensor, end: Tensor) -> Decoded:
        mask = batch.context.mask
        check_output(output, mask)
        return Decoded(*best_spans(output, mask, self.config.answer_limit), span_nll(output, mask, start, end))

    def cost(self) -> dict[str, float]:
        return model_cost(self.config.model, self.vocabulary.inputs)

    def seed(self, network: nn.Module, seed: int) -> None:
        for number, encoder in enumerate(_encoders(network)):
            encoder.draws.seed(seed << 8 | number)

    def compile(self, network: nn.Module) -> None:
        for encoder in _encoders(network):
            encoder.compile_sublayers()


def _encoders(network: nn.Module) -> list[Encoder]:
    return [module for module in network.modules() if isinstance(module, Encoder)]
