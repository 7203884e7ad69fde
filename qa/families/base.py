"""All that training and evaluation know of a kind of model. Axes: B windows."""

from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from qa.data.split import Split
from qa.data.windows import Windows


class Decoded(NamedTuple):
    """Each is [B]."""

    first: Tensor  # the best span's first and last token, counted from the start of its window
    last: Tensor
    margin: Tensor  # that span's log-odds over no answer
    nll: Tensor  # of the window's labels


class ModelFamily(Protocol):
    """Models that share their tokens, batches, loss and decoding. An instance serves one configuration.

    A batch and the network's output for it may be of any type, since only the family looks inside them.
    """

    def prepare(self, split: Split) -> Split:
        """The same questions in the same order, in this family's tokens."""

    def batch(self, split: Split, windows: Windows, device: torch.device) -> Any:
        """The network's input for these windows of a prepared split."""

    def build(self) -> nn.Module:
        """The network with its starting weights, which follow from torch's seed."""

    def loss(self, output: Any, batch: Any, start: Tensor, end: Tensor) -> Tensor:
        """What training minimises: [B]."""

    def decode(self, output: Any, batch: Any, start: Tensor, end: Tensor) -> Decoded: ...

    def cost(self) -> dict[str, float]:
        """Parameters and FLOPs, under their names in `qa.metrics`."""

    def seed(self, network: nn.Module, seed: int) -> None:
        """Reset any random numbers that the network does not draw from torch. It precedes each part of a batch."""

    def compile(self, network: nn.Module) -> None:
        """Apply `torch.compile` to the parts that gain from it."""
