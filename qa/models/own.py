"""The user's own model, or part of QANet's block. Each is tried on one small batch as it is built."""

from typing import Any

import torch
from torch import Tensor, nn

from qa.config.custom import load_factory, tried
from qa.config.schema import CustomConfig, QANetConfig
from qa.data.batch import Batch
from qa.data.vocabulary import Inputs
from qa.models.spans import check_output
from qa.system.errors import ModelError


def own_model(config: CustomConfig, inputs: Inputs, batch: Batch) -> nn.Module:
    factory = load_factory(config.name)
    with tried(f"The model {config.name}"):
        model = _module(factory(inputs, **config.arguments))
        with torch.no_grad():
            check_output(model.eval()(batch), batch.context.mask)
    return model.train()


def own_part(config: QANetConfig, part: str) -> nn.Module:
    name = getattr(config, part)
    factory, x = load_factory(name), torch.ones(3, 11, config.width)
    with tried(f"model.{part} {name}"):
        module = _module(factory(config.width, **config.arguments_of(part)))
    with tried(f"forward(x, mask) of model.{part} {name}"), torch.no_grad():
        y = module.eval()(x, torch.ones(x.shape[:2], dtype=torch.bool))
        if not isinstance(y, Tensor) or y.shape != x.shape:
            found = f"the shape {list(y.shape)}" if isinstance(y, Tensor) else type(y).__name__
            raise ModelError(f"it returned {found}, and must return one tensor of the shape of x, {list(x.shape)}.")
    return module.train()


def _module(built: Any) -> nn.Module:
    if not isinstance(built, nn.Module):
        raise ModelError(f"it returned {type(built).__name__}, not a torch.nn.Module.")
    return built
