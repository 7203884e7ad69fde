"""From logits to the best span."""

import torch.nn.functional as F
from torch import Tensor

from qa.models.spans import SpanLogits, log_probabilities


def best_spans(logits: SpanLogits, mask: Tensor, max_answer: int) -> tuple[Tensor, Tensor, Tensor]:
    """First and last token of the likeliest span, counted without the null token, and its log-odds over no answer."""
    start, end = log_probabilities(logits, mask)
    longest = min(max_answer, start.shape[1] - 1)
    ends = F.pad(end[:, 1:], (0, longest - 1), value=float("-inf")).unfold(1, longest, 1)  # [B, C - 1, longest]
    score, index = (start[:, 1:, None] + ends).flatten(1).max(1)
    margin = score - start[:, 0] - end[:, 0]
    if logits.answerable is not None:
        margin = margin + logits.answerable.float()
    return index // longest, index // longest + index % longest, margin
