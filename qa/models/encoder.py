"""QANet's encoder block: position encoding, convolutions, self-attention and feed-forward, each a switch.

The user's own module may take the place of a convolution, the attention, the feed-forward layer or their norm.
"""

import functools
import random

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from qa.config.schema import QANetConfig
from qa.models.convolution import convolve
from qa.models.dropout import Dropout
from qa.models.own import own_part
from qa.system.device import is_static


@functools.cache  # a CUDA graph goes on reading a table, so none is ever dropped
def sinusoids(length: int, width: int, device: torch.device) -> Tensor:
    """Vaswani et al.: sin(t / 10000^(2i/D)) in column 2i, and the cosine in column 2i + 1."""
    angles = torch.arange(length)[:, None] * 10_000 ** (-torch.arange(0, width, 2, dtype=torch.float64) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :width].float().to(device)


class PositionEncoding(nn.Module):
    def __init__(self, scale: float) -> None:
        super().__init__()
        self.scale = scale

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        _, length, width = x.shape
        if torch.jit.is_tracing():  # an export works them out for each length
            return x + self.scale * sinusoids.__wrapped__(length, int(width), x.device)
        table = sinusoids(512 * (1 + length // 512), width, x.device)  # few sizes, so that the cache stays small
        return x.add(table[:length].to(x.dtype) if x.is_cpu else table[:length], alpha=self.scale)


def _linear_relu(layer: nn.Linear, x: Tensor) -> Tensor:
    """In place, on a matrix: on a view, autograd would copy."""
    return layer(x.flatten(0, 1)).relu_().unflatten(0, x.shape[:2])


class Convolution(nn.Module):
    def __init__(self, config: QANetConfig) -> None:
        super().__init__()
        width, kernel, separable = config.width, config.kernel_size, config.separable
        groups = width if separable else 1
        self.along = nn.Conv1d(width, width, kernel, padding=kernel // 2, groups=groups, bias=not separable)
        nn.init.kaiming_uniform_(self.along.weight, nonlinearity="linear")
        self.across = nn.Linear(width, width) if separable else None

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        y = convolve(x * mask[..., None].to(x.dtype), self.along)
        return y.relu() if self.across is None else _linear_relu(self.across, y)


def _last_linear(width: int, residual: bool) -> nn.Linear:
    """A residual branch starts out small, so that a deep stack begins close to the identity."""
    layer = nn.Linear(width, width)
    nn.init.zeros_(layer.bias)
    nn.init.normal_(layer.weight, std=(0.05 if residual else 1.0) / width**0.5)
    return layer


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
    examples, heads, _, width = query.shape
    if is_static(query.device) and width % 8:  # a GPU's fused kernels take no other width, and zeros change no score
        query, key, value = (F.pad(each, (0, -width % 8)) for each in (query, key, value))
        return F.scaled_dot_product_attention(query, key, value, mask, scale=width**-0.5)[..., :width]
    if query.device.type != "cpu" or query.dtype != torch.bfloat16:
        return F.scaled_dot_product_attention(query, key, value, mask)
    # On a CPU in bf16, the fused kernel's gradient takes several times as long as that of this.
    query, key, value = (each.flatten(0, 1) for each in (query, key, value))
    hidden = mask.to(query.dtype).log().expand(-1, heads, -1, -1).flatten(0, 1)
    return (torch.baddbmm(hidden, query, key.mT, alpha=width**-0.5).softmax(-1) @ value).unflatten(0, (examples, heads))


class SelfAttention(nn.Module):
    def __init__(self, config: QANetConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.query_key_value = nn.Linear(config.width, 3 * config.width, bias=False)
        self.output = _last_linear(config.width, config.residuals == "all")

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        parts = self.query_key_value(x).unflatten(-1, (3, self.heads, -1)).unbind(2)
        query, key, value = (part.transpose(1, 2) for part in parts)  # each [B, heads, T, D / heads]
        attended = attend(query, key, value, mask[:, None, None, :])
        return self.output(attended.transpose(1, 2).flatten(2))


class FeedForward(nn.Module):
    def __init__(self, config: QANetConfig) -> None:
        super().__init__()
        self.inner = nn.Linear(config.width, config.width)
        self.outer = _last_linear(config.width, config.residuals != "none")

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        return self.outer(_linear_relu(self.inner, x))


BODIES = {"convolution": Convolution, "attention": SelfAttention, "feed_forward": FeedForward}


class Sublayer(nn.Module):
    """x + dropout(body(norm(x))). In training it is skipped at `skip_rate`, and scaled up to match when it is not."""

    def __init__(self, part: str, config: QANetConfig) -> None:
        super().__init__()
        self.part, self.has_own_norm = part, isinstance(config.layer_norm, str)
        if self.has_own_norm:
            self.norm = own_part(config, "layer_norm")
        else:
            self.norm = nn.LayerNorm(config.width) if config.layer_norm else nn.Identity()
        self.body = own_part(config, part) if isinstance(getattr(config, part), str) else BODIES[part](config)
        self.dropout = Dropout(config.dropout)
        self.residual = config.residuals == "all" or config.residuals == part

    def forward(self, x: Tensor, mask: Tensor, skip_rate: float, draws: random.Random) -> Tensor:
        gated = skip_rate and is_static(x.device)  # a graph cannot skip, so it does the work and discards it
        if skip_rate and not gated and draws.random() < skip_rate:
            return x
        y = self.body(self.norm(x, mask) if self.has_own_norm else self.norm(x), mask)
        y = self.dropout(y, onto=x, scale=1 / (1 - skip_rate)) if self.residual else self.dropout(y)
        return torch.where(torch.rand((), device=x.device) < skip_rate, x, y) if gated else y


def encoder_block(config: QANetConfig, convolutions: int) -> nn.ModuleList:
    position = [PositionEncoding(config.position_scale)] if config.position else []
    return nn.ModuleList(
        [
            *position,
            *(Sublayer("convolution", config) for _ in range(convolutions if config.convolution else 0)),
            *(position if config.repeat_position else []),
            *([Sublayer("attention", config)] if config.attention else []),
            *([Sublayer("feed_forward", config)] if config.feed_forward else []),
        ]
    )


class Encoder(nn.Module):
    """A stack of blocks. Layer dropout skips convolution or attention sublayer l of the stack's L at rate · l / L."""

    def __init__(self, config: QANetConfig, blocks: int, convolutions: int) -> None:
        super().__init__()
        distinct = [encoder_block(config, convolutions) for _ in range(1 if config.share_blocks else blocks)]
        self.blocks = nn.ModuleList(distinct)
        self.steps = [step for index in range(blocks) for step in distinct[index % len(distinct)]]
        self.norm = nn.LayerNorm(config.width, elementwise_affine=False) if config.final_norm else nn.Identity()
        self.draws = random.Random(0)  # for a CPU's layer dropout; the trainer seeds it

        depths = [index for index, step in enumerate(self.steps) if isinstance(step, Sublayer)]
        self.skip_rates = {
            index: 0.0 if self.steps[index].part == "feed_forward" else config.layer_dropout * depth / len(depths)
            for depth, index in enumerate(depths, 1)
        }

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        for index, step in enumerate(self.steps):
            if isinstance(step, Sublayer):
                x = step(x, mask, self.skip_rates[index] if self.training else 0.0, self.draws)
            else:
                x = step(x, mask)
        return self.norm(x)

    def compile_sublayers(self) -> None:
        """One graph for each kind of body, at all lengths. Layer dropout is decided outside, and recompiles none."""
        for module in self.modules():
            if isinstance(module, Sublayer):
                module.body.compile(dynamic=True)
