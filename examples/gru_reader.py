"""A model of your own: one GRU reads the question, and another reads the context in its light.

python -m tuner.search examples/gru_reader.yaml
"""

import torch
from torch import Tensor, nn

from qa import Batch, Inputs, SpanLogits, WordVectors


class GRUReader(nn.Module):
    def __init__(self, inputs: Inputs, hidden: int, lookahead: int) -> None:
        super().__init__()
        self.words = WordVectors(inputs)
        self.question = nn.GRU(self.words.width, hidden, batch_first=True)
        self.context = nn.GRU(self.words.width + hidden + 1, hidden, batch_first=True)
        self.around = nn.Conv1d(hidden, hidden, 2 * lookahead + 1, padding=lookahead)
        self.output = nn.Linear(hidden, 2)

    def forward(self, batch: Batch) -> SpanLogits:
        vectors = self.words(batch.words)  # one row for each distinct word of the batch
        context, question = batch.context, batch.question
        summary = mean(self.question(vectors[question.tokens])[0], question.mask)  # [B, hidden]
        summaries = summary[:, None].expand(-1, context.tokens.shape[1], -1)
        x = torch.cat([vectors[context.tokens], summaries, context.features["match"][..., None]], dim=-1)
        x = self.context(x)[0] * context.mask[..., None]  # padding must not reach a real token
        x = self.around(x.transpose(1, 2)).transpose(1, 2).relu()
        # Position 0 stands for "no answer", so it gets to see the whole context.
        x = torch.cat([mean(x, context.mask)[:, None], x[:, 1:]], dim=1)
        return SpanLogits(*self.output(x).unbind(-1))  # each [B, C]


def mean(x: Tensor, mask: Tensor) -> Tensor:
    return (x * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def build(inputs: Inputs, hidden: int = 64, lookahead: int = 3) -> nn.Module:
    """Each parameter after `inputs` is a setting: `model.hidden` and `model.lookahead`."""
    return GRUReader(inputs, hidden, lookahead)
