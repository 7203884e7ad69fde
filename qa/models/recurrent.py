"""Bidirectional LSTMs, and BiDAF's output layer."""

import torch
from torch import Tensor, nn

from qa.models.dropout import Dropout
from qa.models.spans import SpanLogits


class BiLSTM(nn.Module):
    """Runs on padded input, where the fused kernels apply; the backward direction reads each row reversed in place."""

    def __init__(self, input_width: int, width: int, dropout: float, layers: int = 1) -> None:
        super().__init__()
        widths = [input_width] + [2 * width] * (layers - 1)
        self.forwards = nn.ModuleList(nn.LSTM(each, width) for each in widths)
        self.backwards = nn.ModuleList(nn.LSTM(each, width) for each in widths)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        rows, steps = (torch.arange(size, device=x.device) for size in mask.shape)
        mirrored = torch.where(mask, mask.sum(1, keepdim=True) - 1 - steps, steps)
        order = (mirrored.T * len(rows) + rows).flatten()

        def reverse(x: Tensor) -> Tensor:
            return x.flatten(0, 1).index_select(0, order).view(x.shape)

        x = x.transpose(0, 1).contiguous()  # [T, B, D]
        for ahead, back in zip(self.forwards, self.backwards, strict=True):
            x = self.dropout(torch.cat([ahead(x)[0], reverse(back(reverse(x))[0])], dim=-1))
        return x.transpose(0, 1)


class BiDAFOutput(nn.Module):
    """The start from the attention G and the model M; the end from G and one more BiLSTM over M."""

    def __init__(self, attended_width: int, modelled_width: int, width: int, dropout: float) -> None:
        super().__init__()
        self.attended = nn.Linear(attended_width, 2, bias=False)  # a bias would cancel in the softmax
        self.start = nn.Linear(modelled_width, 1, bias=False)
        self.recurrent = BiLSTM(modelled_width, width, dropout)
        self.end = nn.Linear(2 * width, 1, bias=False)

    def forward(self, attended: Tensor, modelled: Tensor, mask: Tensor) -> SpanLogits:
        start, end = self.attended(attended).unbind(-1)
        return SpanLogits(start + self.start(modelled)[..., 0], end + self.end(self.recurrent(modelled, mask))[..., 0])
