"""A model that costs next to nothing, for measuring the search around it. It logs each training step if asked to."""

import os
import time
from pathlib import Path

import torch
from torch import nn

from qa import Batch, Inputs, SpanLogits, WordVectors


class Trivial(nn.Module):
    def __init__(self, inputs: Inputs, size: int = 4, pause: float = 0.0) -> None:
        super().__init__()
        self.words, self.pause = WordVectors(inputs), pause
        self.layers = nn.Sequential(nn.Linear(self.words.width + 1, size), nn.Dropout(0.1), nn.Linear(size, 2))

    def forward(self, batch: Batch) -> SpanLogits:
        if self.training and (log := os.environ.get("STEP_LOG")):
            with Path(log).open("a") as file:
                print(len(batch.context.tokens), file=file)
            time.sleep(self.pause)
        x = self.words(batch.words)[batch.context.tokens]
        return SpanLogits(*self.layers(torch.cat([x, batch.context.features["match"][..., None]], -1)).unbind(-1))
