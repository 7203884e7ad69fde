"""Convolutions along the tokens of [B, T, D]. As a channels-last image of height 1, that needs no transposed copy."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def convolve(x: Tensor, layer: nn.Conv1d) -> Tensor:
    depthwise = layer.groups == x.shape[-1] and layer.bias is None
    if torch.is_grad_enabled() and x.is_cpu and not torch.compiler.is_compiling() and depthwise:
        return _Depthwise.apply(x, layer.weight)
    return _along(x, layer.weight, layer.bias, int(layer.padding[0]), layer.groups)


def _along(x: Tensor, weight: Tensor, bias: Tensor | None, padding: int, groups: int) -> Tensor:
    image = x.unsqueeze(1).permute(0, 3, 1, 2)
    y = F.conv2d(image, weight.unsqueeze(2), bias, padding=(0, padding), groups=groups)
    return y.permute(0, 2, 3, 1).squeeze(1)


class _Depthwise(torch.autograd.Function):
    """Both gradients are convolutions too. oneDNN's own for the weights is slow when a kernel is wider than 3."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _along(x, weight, None, weight.shape[-1] // 2, len(weight))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        x, weight = (each.to(grad.dtype) for each in ctx.saved_tensors)
        padding, width = weight.shape[-1] // 2, len(weight)
        image, kernel = x.unsqueeze(0).permute(0, 3, 1, 2), grad.permute(2, 0, 1).unsqueeze(1)  # B is their height
        to_weight = F.conv2d(image, kernel, padding=(0, padding), groups=width)[0]
        return _along(grad, weight.flip(-1), None, padding, width), to_weight
