"""Parts of a user's own for QANet's block: one that fits any place, and some that are wrong."""

from torch import nn


class Linear(nn.Module):
    def __init__(self, width, size: int = 4, outputs: int | None = None):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(width, size), nn.Tanh(), nn.Linear(size, outputs or width))

    def forward(self, x, mask):
        return self.layers(x * mask[..., None])


class Pair(nn.Module):
    def __init__(self, width):
        super().__init__()

    def forward(self, x, mask):
        return x, mask


def not_a_module(width):
    return width


def without_mask(width):
    return nn.Linear(width, width)


def without_width():
    return nn.Identity()
