"""Dropout whose CPU masks come from raw random bits: the stock generator costs as much as a linear layer."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from qa.system.device import is_static

_LEVELS = 2**16


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.generator: torch.Generator | None = None  # on a CPU, in place of torch's global one

    def forward(self, x: Tensor, onto: Tensor | None = None, scale: float = 1.0) -> Tensor:
        """dropout(x), or `onto` + `scale` · dropout(x) in one pass."""
        if not self.training or not self.rate or is_static(x.device):
            x = F.dropout(x, self.rate) if self.training and self.rate else x
            return x if onto is None else onto.add(x, alpha=scale)
        cutoff = min(round(self.rate * _LEVELS), _LEVELS - 1)
        seed = int(torch.randint(2**62, (), generator=self.generator))  # so that torch's seed governs this mask too
        bits = np.random.SFC64(seed).random_raw(-(-x.numel() // 4)).view(np.uint16)[: x.numel()]
        keep = torch.from_numpy((bits >= cutoff).view(np.uint8)).view(x.shape)
        return _Kept.apply(x, keep, scale * _LEVELS / (_LEVELS - cutoff), onto)


class _Kept(torch.autograd.Function):
    """onto + x · keep · factor, holding one byte per element for the backward pass."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, keep: Tensor, factor: float, onto: Tensor | None) -> Tensor:
        ctx.save_for_backward(keep)
        ctx.factor = factor
        return _add_kept(x.new_zeros(()) if onto is None else onto, x, keep, factor)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, Tensor | None]:
        to_x = _add_kept(grad.new_zeros(()), grad, ctx.saved_tensors[0], ctx.factor)
        return to_x, None, None, grad if ctx.needs_input_grad[3] else None


def _add_kept(onto: Tensor, x: Tensor, keep: Tensor, factor: float) -> Tensor:
    result = keep.to(torch.promote_types(onto.dtype, x.dtype))
    return torch.addcmul(onto, x, result, value=factor, out=result)
