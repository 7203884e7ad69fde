"""Bidirectional LSTMs, and BiDAF's output layer."""

import torch
from torch import Tensor, nn

from qa.models.dropout import Dropout
from qa.models.spans import SpanLogits, StartCue
from qa.system.device import cpu_has_bf16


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
        order = (mirrored.T * mask.shape[0] + rows).flatten()

        def reverse(x: Tensor) -> Tensor:
            return x.flatten(0, 1).index_select(0, order).view(x.shape)

        x = x.transpose(0, 1).contiguous()  # [T, B, D]
        for ahead, back in zip(self.forwards, self.backwards, strict=True):
            x = self.dropout(torch.cat([_run(ahead, x), reverse(_run(back, reverse(x)))], dim=-1))
        return x.transpose(0, 1)


def _run(lstm: nn.Module, x: Tensor) -> Tensor:
    """Under bf16 autocast, cuDNN's LSTM would run in fp16 while nothing scales the loss, and most CPUs have none."""
    kind = x.device.type
    if kind in ("cpu", "cuda") and torch.is_autocast_enabled(kind) and torch.get_autocast_dtype(kind) == torch.bfloat16:
        if kind == "cpu" and cpu_has_bf16():
            return lstm(x.bfloat16())[0]
        with torch.autocast(kind, enabled=False):
            return lstm(x.float())[0]
    return lstm(x)[0]


def needs_loss_scaling(model: nn.Module, dtype: torch.dtype, device: torch.device) -> bool:
    """Whether any of it computes in fp16. On a GPU, a user's own recurrent layers do so under any autocast."""
    ours = {layer for module in model.modules() if isinstance(module, BiLSTM) for layer in module.modules()}
    others = any(isinstance(module, nn.RNNBase) and module not in ours for module in model.modules())
    return dtype == torch.float16 or (dtype == torch.bfloat16 and device.type == "cuda" and others)


class BiDAFOutput(nn.Module):
    """The start from the attention G and the model M; the end from G and one more BiLSTM over M."""

    def __init__(
        self, attended_width: int, modelled_width: int, width: int, dropout: float, conditioned: bool = False
    ) -> None:
        super().__init__()
        self.attended = nn.Linear(attended_width, 2, bias=False)  # a bias would cancel in the softmax
        self.start = nn.Linear(modelled_width, 1, bias=False)
        self.recurrent = BiLSTM(modelled_width, width, dropout)
        self.end = nn.Linear(2 * width, 1, bias=False)
        self.start_cue = StartCue(modelled_width) if conditioned else None

    def forward(self, attended: Tensor, modelled: Tensor, mask: Tensor) -> SpanLogits:
        start, end = self.attended(attended).unbind(-1)
        start = start + self.start(modelled)[..., 0]
        modelled = modelled if self.start_cue is None else self.start_cue(modelled, start, mask)
        return SpanLogits(start, end + self.end(self.recurrent(modelled, mask))[..., 0])
