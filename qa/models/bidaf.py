"""BiDAF (Seo et al. 2016), with Iyer's characters and fusion as switches.

embedding -> BiLSTM -> attention flow -> (fusion) -> 2 BiLSTMs -> start, and end after one more BiLSTM
"""

from torch import nn

from qa.config.schema import BiDAFConfig
from qa.data.batch import Batch
from qa.data.vocabulary import Inputs
from qa.models.answerability import Answerability
from qa.models.embedding import Embedding
from qa.models.interaction import ContextQuestionAttention, QuestionGate
from qa.models.recurrent import BiDAFOutput, BiLSTM
from qa.models.spans import SpanLogits


class BiDAF(nn.Module):
    def __init__(self, config: BiDAFConfig, inputs: Inputs) -> None:
        super().__init__()
        width, dropout = config.width, config.dropout
        attended = 2 * width if config.fusion else 8 * width
        self.embedding = Embedding(config, inputs, project_jointly=False)
        self.encoders = nn.ModuleList(
            BiLSTM(self.embedding.width, width, dropout) for _ in range(1 if config.share_encoder else 2)
        )
        self.interaction = ContextQuestionAttention(2 * width, config)
        self.fusion = nn.Sequential(nn.Linear(8 * width, attended), nn.ReLU()) if config.fusion else nn.Identity()
        self.modelling = BiLSTM(attended, width, dropout, config.layers)
        self.output = BiDAFOutput(attended, 2 * width, width, dropout, config.conditioned_end)
        self.answerability = Answerability(2 * width) if config.answerability else None
        self.gate = QuestionGate(2 * width, attended) if config.question_gate else None

    def forward(self, batch: Batch) -> SpanLogits:
        c_mask, q_mask = batch.context.mask, batch.question.mask
        c, q = self.embedding(batch)
        c, q = self.embedding.encode_context(self.encoders[0], c, batch), self.encoders[-1](q, q_mask)
        attended = self.fusion(self.interaction(c, q, c_mask, q_mask))
        attended = attended if self.gate is None else self.gate(attended, q, q_mask)
        modelled = self.modelling(attended, c_mask)
        logits = self.output(attended, modelled, c_mask)
        return logits if self.answerability is None else self.answerability(logits, modelled, q, c_mask, q_mask)
