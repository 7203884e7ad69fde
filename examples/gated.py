"""A part of your own: a gated feed-forward layer (SwiGLU, Shazeer 2020). gated.yaml compares it with QANet's."""

from torch import Tensor, nn


class Gated(nn.Module):
    def __init__(self, width: int, expansion: float = 2 / 3) -> None:
        """`expansion` is the setting `model.feed_forward_expansion`. At 2/3, it has about the plain layer's weights."""
        super().__init__()
        inner = round(expansion * width)
        self.inner = nn.Linear(width, 2 * inner)
        self.outer = nn.Linear(inner, width)
        nn.init.normal_(self.outer.weight, std=0.05 / inner**0.5)  # start small, as the plain layer does
        nn.init.zeros_(self.outer.bias)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        gate, value = self.inner(x).chunk(2, dim=-1)
        return self.outer(nn.functional.silu(gate) * value)
