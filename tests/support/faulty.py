"""A model of a user's own that works at first, and then goes wrong without raising an exception."""

import sys

from qa import SpanLogits
from tests.support.models import Trivial

FAULTY = "tests.support.faulty:Faulty"
FAULTS = {  # with a part of the message that each must give
    "exits": "`sys.exit(0)` on line",
    "exits_in_evaluation": "`sys.exit(0)` on line",
    "one_row": "returned `start` of shape [1, ",
    "one_column": "returned `end` of shape",
}


class Faulty(Trivial):
    def __init__(self, inputs, fault: str = "exits"):
        super().__init__(inputs, 4, "learn", 0.0)
        self.fault, self.calls = fault, 0

    def forward(self, batch):
        start, end, _ = super().forward(batch)
        self.calls += 1
        if self.calls <= (1 if self.fault == "exits_in_evaluation" else 3):
            return SpanLogits(start, end)
        if self.fault == "exits" or (self.fault == "exits_in_evaluation" and not self.training):
            sys.exit(0)
        return SpanLogits(
            start[:1] if self.fault == "one_row" else start, end[:, :1] if self.fault == "one_column" else end
        )
