"""What every model returns, and the loss on it."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from qa.system.errors import ModelError


class SpanLogits(NamedTuple):
    """Position 0, the null token, stands for "no answer". Values on padding are ignored."""

    start: Tensor  # [B, C]
    end: Tensor  # [B, C]
    answerable: Tensor | None = None  # [B]; if given, it is trained and added to the evidence for answering


def masked(scores: Tensor, mask: Tensor) -> Tensor:
    """Scores that a softmax gives no weight outside `mask`. The null token keeps every row finite."""
    return scores.masked_fill(~mask, float("-inf"))


class StartCue(nn.Module):
    """Marks each token with how likely the answer is to start there, so that the end can follow from the start."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.vectors = nn.Parameter(0.5 * torch.randn(2, width))

    def forward(self, x: Tensor, start: Tensor, mask: Tensor) -> Tensor:
        start = start.float()
        among_all, against_null = masked(start, mask).softmax(1), (0.5 * (start - start[:, :1])).sigmoid()
        return x + (2 * torch.stack([among_all, against_null], dim=-1)).to(x.dtype) @ self.vectors


def span_nll(logits: SpanLogits, mask: Tensor, start: Tensor, end: Tensor) -> Tensor:
    """The start's and the end's negative log-likelihood, summed: [B]."""
    log_start, log_end = (masked(each.float(), mask).log_softmax(1) for each in (logits.start, logits.end))
    return F.nll_loss(log_start, start, reduction="none") + F.nll_loss(log_end, end, reduction="none")


def training_loss(logits: SpanLogits, mask: Tensor, start: Tensor, end: Tensor) -> Tensor:
    loss = span_nll(logits, mask, start, end)
    if logits.answerable is None:
        return loss
    return loss + F.binary_cross_entropy_with_logits(logits.answerable.float(), (start > 0).float(), reduction="none")


def check_output(output: object, mask: Tensor) -> None:
    """A wrong shape often broadcasts, and would train on in silence."""
    if not isinstance(output, SpanLogits):
        raise ModelError(f"The model returned {type(output).__name__}, not qa.SpanLogits.")
    examples, tokens = mask.shape
    for name, wanted in {"start": [examples, tokens], "end": [examples, tokens], "answerable": [examples]}.items():
        value = getattr(output, name)
        found = list(value.shape) if isinstance(value, Tensor) else type(value).__name__
        if found != wanted and (name != "answerable" or value is not None):
            raise ModelError(
                f"The model returned `{name}` of shape {found} for {examples} contexts of {tokens} tokens, "
                f"not {wanted}."
            )
