"""QANet (Yu et al. 2018), as Iyer built it; Le's simplifications are switches.

embedding -> embedding encoder -> context-question attention -> model encoder, three times -> start and end
"""

import torch
from torch import Tensor, nn

from qa.config import QANetConfig
from qa.data.batch import Batch
from qa.data.vocabulary import Inputs
from qa.models.answerability import Answerability
from qa.models.dropout import Dropout
from qa.models.embedding import Embedding
from qa.models.encoder import Encoder
from qa.models.interaction import ContextQuestionAttention
from qa.models.recurrent import BiDAFOutput
from qa.models.spans import SpanLogits


class QANetOutput(nn.Module):
    """The start from [M1; M2] and the end from [M1; M3]."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.start = nn.Linear(2 * width, 1, bias=False)  # a bias would cancel in the softmax
        self.end = nn.Linear(2 * width, 1, bias=False)

    def forward(self, m1: Tensor, m2: Tensor, m3: Tensor) -> SpanLogits:
        return SpanLogits(self.start(torch.cat([m1, m2], -1))[..., 0], self.end(torch.cat([m1, m3], -1))[..., 0])


class QANet(nn.Module):
    def __init__(self, config: QANetConfig, inputs: Inputs) -> None:
        super().__init__()
        width = config.width
        self.passes = 3 if config.output == "qanet" else 1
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
            QANetOutput(width) if config.output == "qanet" else BiDAFOutput(4 * width, width, width, config.dropout)
        )
        self.answerability = Answerability(width) if config.answerability else None

    def forward(self, batch: Batch) -> SpanLogits:
        c_mask, q_mask = batch.context.mask, batch.question.mask
        c, q = self.embedding(batch)
        c, q = self.embedding.encode_context(self.encoders[0], c, batch), self.encoders[-1](q, q_mask)
        attended = self.interaction(c, q, c_mask, q_mask)
        m = [self.projection(attended)]
        for index in range(self.passes):
            m.append(self.modelling[index % len(self.modelling)](m[-1], c_mask))
        logits = self.output(*m[1:]) if isinstance(self.output, QANetOutput) else self.output(attended, m[1], c_mask)
        return logits if self.answerability is None else self.answerability(logits, m[-1], q, c_mask, q_mask)
