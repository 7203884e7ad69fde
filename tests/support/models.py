"""Models of a user's own: a trivial one that can misbehave on request, and some that are wrong."""

import os
import signal
import time
from pathlib import Path

import torch
from torch import nn

from qa import SpanLogits, WordVectors
from qa.models.dropout import Dropout


class Trivial(nn.Module):
    spoiled = False  # like a CUDA context after a device-side assert, for the rest of the process's life

    def __init__(self, inputs, size, behaviour, pause):
        super().__init__()
        self.words = WordVectors(inputs)
        self.layers = nn.Sequential(nn.Linear(self.words.width + 1, size), Dropout(0.1), nn.Tanh(), nn.Linear(size, 2))
        self.label, self.behaviour, self.pause = f"{size}-{behaviour}", behaviour, pause

    def forward(self, batch):
        x = self.words(batch.words)[batch.context.tokens]
        logits = self.layers(torch.cat([x, batch.context.features["match"][..., None]], -1))
        if self.training:
            logits = self._misbehave(logits)
        return SpanLogits(*logits.unbind(-1))

    def _misbehave(self, logits):
        control = Path(os.environ.get("TEST_CONTROL", "/nonexistent"))
        if control.is_dir():
            with (control / "steps").open("a") as steps:
                print(self.label, len(logits), os.getpid(), file=steps)
        while (control / "hold").exists():
            time.sleep(0.05)
        time.sleep(0 if (control / "hurry").exists() else self.pause)
        behaviour = "learn" if (control / "mended").exists() else self.behaviour
        Trivial.spoiled |= behaviour == "spoil"
        if Trivial.spoiled:
            raise RuntimeError("CUDA error: device-side assert triggered")
        if behaviour == "raise":
            raise ValueError("a fault in the model")
        if behaviour == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if behaviour == "hang":
            time.sleep(3600)
        if behaviour == "never_fits" or (behaviour == "large" and len(logits) > 4):
            torch.empty(2**60, dtype=torch.uint8)
        return logits * float("nan") if behaviour == "diverge" else logits


def trivial(inputs, size: int = 8, behaviour: str = "learn", pause: float = 0.0):
    return Trivial(inputs, size, behaviour, pause)


class _Returning(nn.Module):
    def __init__(self, make):
        super().__init__()
        self.weight, self.make = nn.Parameter(torch.zeros(())), make

    def forward(self, batch):
        return self.make(batch.context.features["match"] * self.weight)


def transposed(inputs):
    return _Returning(lambda x: SpanLogits(x.T, x.T))


def plain_tuple(inputs):
    return _Returning(lambda x: (x, x))


def judging(inputs):
    return _Returning(lambda x: SpanLogits(x, x, x.sum(1)))


def not_a_module(inputs):
    return 7
