"""Dropout whose CPU masks come from raw random bits: the stock generator costs as much as a linear layer."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

_LEVELS = 2**16


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return x
        if x.device.type != "cpu":
            return F.dropout(x, self.rate)
        cutoff = min(round(self.rate * _LEVELS), _LEVELS - 1)
        seed = int(torch.randint(2**62, ()))  # so that torch.manual_seed governs this mask too
        bits = np.random.SFC64(seed).random_raw(-(-x.numel() // 4)).view(np.uint16)[: x.numel()]
        keep = torch.from_numpy((bits >= cutoff).view(np.uint8)).view(x.shape)
        return _Scale.apply(x, keep, _LEVELS / (_LEVELS - cutoff))


class _Scale(torch.autograd.Function):
    """x · keep · factor, holding one byte per element for the backward pass."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, keep: Tensor, factor: float) -> Tensor:
        ctx.save_for_backward(keep)
        ctx.factor = factor
        return keep.to(x.dtype).mul_(factor).mul_(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return ctx.saved_tensors[0].to(grad.dtype).mul_(ctx.factor).mul_(grad), None, None
