"""Optimisers, the learning rate as a function of examples seen, and the moving average of the weights."""

import copy
import math

import torch
from torch import nn, optim

from qa.config.schema import DECAY_SHARE, OptimizerConfig
from qa.training.muon import Muon


def build_optimizer(config: OptimizerConfig, model: nn.Module, in_bf16: bool = False) -> optim.Optimizer:
    parameters = [each for each in model.parameters() if each.requires_grad]
    if config.name == "adadelta":
        return optim.Adadelta(parameters, config.lr, eps=config.eps, weight_decay=config.weight_decay, foreach=True)
    adam = config.model_dump(include={"lr", "eps", "weight_decay"})
    adam["betas"] = config.beta1, config.beta2
    if config.name == "muon":
        return Muon(model, parameters, in_bf16, **adam)
    return (optim.Adam if config.name == "adam" else optim.AdamW)(parameters, fused=True, **adam)


def learning_rate(config: OptimizerConfig, seen: int, batch: int, budget: int) -> float:
    """The rate for the `batch` examples after the first `seen`. Warm-up is QANet's: logarithmic, in 1,000 parts."""
    warmed = min(1.0, (seen + batch) / config.warmup) if config.warmup else 1.0
    spent = min(1.0, seen / budget)
    decay = {
        "constant": 1.0,
        "linear": 1 - spent,
        "cosine": (1 + math.cos(math.pi * spent)) / 2,
        "late_decay": min(1.0, (1 - spent) / DECAY_SHARE),
    }[config.schedule]
    return config.lr * math.log(1 + 999 * warmed, 1000) * decay


class WeightAverage:
    """Its `model` is the one that is evaluated and stored."""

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
