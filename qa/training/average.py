"""An exponential moving average of the weights: the model that is evaluated and stored."""

import copy

import torch
from torch import nn


class WeightAverage:
    def __init__(self, model: nn.Module, decay: float) -> None:
        self.model = copy.deepcopy(model).eval()
        for module in self.model.modules():
            if isinstance(module, nn.RNNBase):
                module.flatten_parameters()  # a copy's weights lie apart, and cuDNN would gather them at every call
        self.decay = decay
        self._averages = [parameter.data for parameter in self.model.parameters()]
        self._weights = [parameter.data for parameter in model.parameters()]
        self._buffers = list(zip(self.model.buffers(), model.buffers(), strict=True))

    def update(self, step: int) -> None:
        """The decay ramps up, or the average would be mostly the random start for a whole epoch."""
        decay = min(self.decay, (1 + step) / (10 + step))
        torch._foreach_lerp_(self._averages, self._weights, 1 - decay)
        for copied, buffer in self._buffers:
            copied.copy_(buffer)
