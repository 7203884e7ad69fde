"""Context-question attention: BiDAF's attention flow, or the coattention of Yu et al."""

import torch
from torch import Tensor, nn

from qa.config.schema import ReaderConfig
from qa.models.dropout import Dropout
from qa.models.spans import masked


class ContextQuestionAttention(nn.Module):
    """[c; a; c∘a; c∘b]: a is the question as each context token sees it, b the context as the question sees it."""

    def __init__(self, width: int, config: ReaderConfig) -> None:
        super().__init__()
        self.coattention = config.interaction == "coattention"
        self.dropout = Dropout(config.dropout)
        # It starts as a scaled dot product, so that equal words find each other from the first step.
        self.weight = nn.Parameter(torch.cat([0.3 * torch.randn(2, width), torch.ones(1, width)]) / width**0.5)

    def similarity(self, c: Tensor, q: Tensor) -> Tensor:
        """w · [c; q; c∘q] for every pair, without a [B, C, Q, D] tensor."""
        for_context, for_question, for_product = self.weight
        return c @ (q * for_product + for_context).transpose(1, 2) + (q @ for_question)[:, None, :]

    def forward(self, c: Tensor, q: Tensor, c_mask: Tensor, q_mask: Tensor) -> Tensor:
        scores = self.similarity(self.dropout(c), self.dropout(q))  # [B, C, Q]
        of_question = masked(scores, q_mask[:, None, :])
        weights = of_question.softmax(2)
        a = weights @ q
        if self.coattention:
            b = weights @ (masked(scores, c_mask[:, :, None]).softmax(1).transpose(1, 2) @ c)
        else:
            b = masked(of_question.max(2).values, c_mask).softmax(1)[:, None, :] @ c  # [B, 1, D]
        return torch.cat([c, a, c * a, c * b], dim=-1)


class QuestionGate(nn.Module):
    """Tells every context token what kind of thing is asked for. Attention tells it only of words that it matches."""

    def __init__(self, question_width: int, width: int) -> None:
        super().__init__()
        self.salience = nn.Linear(question_width, 1, bias=False)
        self.scale_and_shift = nn.Linear(question_width, 2 * width)

    def forward(self, x: Tensor, q: Tensor, q_mask: Tensor) -> Tensor:
        summary = masked(self.salience(q), q_mask[..., None]).softmax(1).transpose(1, 2).to(q.dtype) @ q  # [B, 1, D]
        scale, shift = self.scale_and_shift(summary).chunk(2, dim=-1)
        return torch.addcmul(shift, x, 2 * scale.sigmoid())
