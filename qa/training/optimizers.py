"""Optimisers, and the learning rate as a function of examples seen."""

import math

from torch import nn, optim

from qa.config.schema import DECAY_SHARE, OptimizerConfig
from qa.training.muon import Muon


def build_optimizer(config: OptimizerConfig, model: nn.Module, in_bf16: bool = False) -> optim.Optimizer:
    parameters = [each for each in model.parameters() if each.requires_grad]
    if config.name == "adadelta":
        return optim.Adadelta(parameters, config.lr, eps=config.eps, weight_decay=config.weight_decay, foreach=True)
    betas = config.beta1, config.beta2
    if config.name == "muon":
        return Muon(
            model, parameters, in_bf16, lr=config.lr, betas=betas, eps=config.eps, weight_decay=config.weight_decay
        )
    adam = optim.Adam if config.name == "adam" else optim.AdamW
    return adam(parameters, config.lr, betas, config.eps, config.weight_decay, fused=True)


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
