"""Refusing a model that is too large to build, before any time or memory goes into it."""

import psutil

from qa.config.schema import BiDAFConfig, ModelConfig, QANetConfig, TrainConfig
from qa.system import limits
from qa.system.errors import UserError

BYTES_PER_WEIGHT = 16  # a checkpoint holds the weight, its average and the optimiser's two moments


def refuse_oversized(config: TrainConfig) -> None:
    """The limits that hold on every machine."""
    is_built_in = isinstance(config.model, BiDAFConfig | QANetConfig)
    for name, value in config.settings().items():
        most = limits.SETTINGS.get(name) if is_built_in or not name.startswith("model.") else None
        if most and value > most:
            raise UserError(f"{name} is {value:,}, over the limit of {most:,}.")
    if weights_of(config.model) > limits.WEIGHTS:
        raise UserError(f"{_sizes(config.model)}, over the limit of {limits.WEIGHTS:,}. Lower one of them.")


def refuse_beyond_memory(model: ModelConfig) -> None:
    needed, memory = BYTES_PER_WEIGHT * weights_of(model), psutil.virtual_memory().total
    if needed > memory:
        raise UserError(
            f"{_sizes(model)}. Training them needs over {needed / 2**30:,.0f} GB of memory, and this machine has "
            f"{memory / 2**30:,.0f} GB. Lower one of them."
        )


def weights_of(model: ModelConfig) -> int:
    """A lower bound, from the layers that grow with the square of the width. The user's own code counts as none."""
    if isinstance(model, BiDAFConfig):
        return model.width**2 * (16 + 24 * model.layers)
    if not isinstance(model, QANetConfig):
        return 0
    blocks = 1 if model.share_blocks else model.blocks
    convolutions = (model.convolution is True) * (model.embedding_convolutions + blocks * model.convolutions)
    others = (1 + blocks) * (4 * (model.attention is True) + 2 * (model.feed_forward is True))
    return model.width**2 * (convolutions * (1 if model.separable else model.kernel_size) + others)


def _sizes(model: ModelConfig) -> str:
    given = [f"model.{name} {value:,}" for name, value in model if f"model.{name}" in limits.SETTINGS]
    return f"{', '.join(given)} make a model of at least {weights_of(model):,} weights"
