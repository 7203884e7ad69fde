"""QANet (Yu et al. 2018), as Iyer built it; Le's simplifications are switches.

embedding -> embedding encoder -> context-question attention -> model encoder, in passes -> start and end
"""

import torch
from torch import Tensor, nn

from qa.config.schema import QANetConfig
from qa.data.batch import Batch
from qa.data.vocabulary import Inputs
from qa.models.answerability import Answerability
from qa.models.dropout import Dropout
from qa.models.embedding import Embedding
from qa.models.encoder import Encoder
from qa.models.interaction import ContextQuestionAttention, QuestionGate
from qa.models.recurrent import BiDAFOutput
from qa.models.spans import SpanLogits, StartCue


class QANetOutput(nn.Module):
    """The start from [M1; M2] and the end from [M1; M3], which are the model encoder's passes. Of two, M2 is M1."""

    def __init__(self, width: int, conditioned: bool = False) -> None:
        super().__init__()
        self.start = nn.Linear(2 * width, 1, bias=False)  # a bias would cancel in the softmax
        self.end = nn.Linear(2 * width, 1, bias=False)
        self.start_cue = StartCue(width) if conditioned else None

    def forward(self, m1: Tensor, later: list[nn.Module], mask: Tensor) -> tuple[SpanLogits, Tensor]:
        """Given M1 and the encoders of the `later` passes. It also returns M3."""
        m2 = later[0](m1, mask) if len(later) > 1 else m1
        start = self.start(torch.cat([m1, m2], -1))[..., 0]
        m3 = later[-1](m2 if self.start_cue is None else self.start_cue(m2, start, mask), mask)
        return SpanLogits(start, self.end(torch.cat([m1, m3], -1))[..., 0]), m3


class QANet(nn.Module):
    def __init__(self, config: QANetConfig, inputs: Inputs) -> None:
        super().__init__()
        width = config.width
        self.passes = config.passes if config.output == "qanet" else 1
        self.embedding = Embedding(config, inputs, project_jointly=True)
        self.encoders = nn.ModuleList(
            Encoder(config, 1, config.embedding_convolutions) for _ in range(1 if config.share_encoder else 2)
        )
        self.interaction = ContextQuestionAttention(width, config)
        self.projection = nn.Sequential(nn.Linear(4 * width, width), Dropout(config.dropout))
        self.modelling = nn.ModuleList(
            Encoder(config, config.blocks, config.convolutions)
            for _ in range(1 if config.share_passes else self.passes)
        )
        self.output = (
            QANetOutput(width, config.conditioned_end)
            if config.output == "qanet"
            else BiDAFOutput(4 * width, width, width, config.dropout, config.conditioned_end)
        )
        self.answerability = Answerability(width) if config.answerability else None
        self.gate = QuestionGate(width, width) if config.question_gate else None

    def forward(self, batch: Batch) -> SpanLogits:
        c_mask, q_mask = batch.context.mask, batch.question.mask
        c, q = self.embedding(batch)
        c, q = self.embedding.encode_context(self.encoders[0], c, batch), self.encoders[-1](q, q_mask)
        attended = self.interaction(c, q, c_mask, q_mask)
        x = self.projection(attended)
        first, *later = (self.modelling[index % len(self.modelling)] for index in range(self.passes))
        m = first(x if self.gate is None else self.gate(x, q, q_mask), c_mask)
        logits, m = self.output(m, later, c_mask) if later else (self.output(attended, m, c_mask), m)
        return logits if self.answerability is None else self.answerability(logits, m, q, c_mask, q_mask)
