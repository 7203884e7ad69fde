"""A second opinion on whether there is an answer, trained by a loss of its own."""

import torch
from torch import Tensor, nn

from qa.models.spans import SpanLogits, masked


class Answerability(nn.Module):
    """Judges the question together with the context where the answer would start and end, if there were one."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.judge = nn.Sequential(nn.Linear(3 * width, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(
        self, logits: SpanLogits, context: Tensor, question: Tensor, c_mask: Tensor, q_mask: Tensor
    ) -> SpanLogits:
        ends = torch.stack([logits.start, logits.end], dim=1).float()  # [B, 2, C]
        ends = torch.cat([torch.full_like(ends[..., :1], -1e4), ends[..., 1:]], dim=-1)  # the null token only if alone
        pointed = masked(ends, c_mask[:, None, :]).softmax(2).to(context.dtype) @ context
        asked = masked(question, q_mask[..., None]).amax(1)
        return logits._replace(answerable=self.judge(torch.cat([pointed.flatten(1), asked], dim=-1))[:, 0])
