"""The loop that trains, stores checkpoints and stops to evaluate. `qa train` and a search both run it."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable

from qa.training import checkpoint
from qa.training.trainer import Stretch, Trainer


class TrainingLoop(ABC):
    """It trains in stretches of `stretch_seconds`, and saves after one if `checkpoint_seconds` have passed.

    A stretch has only crops or only whole contexts.
    """

    owner: int | None = None  # of its checkpoints

    def __init__(self, trainer: Trainer, stretch_seconds: float, checkpoint_seconds: float) -> None:
        self.trainer = trainer
        self._stretch_seconds, self._checkpoint_seconds = stretch_seconds, checkpoint_seconds
        self._saved_examples, self._saved_at = trainer.examples, time.monotonic()

    def run(self, stops: Iterable[int]) -> None:
        """Train to each of these numbers of examples in turn, and evaluate there."""
        trainer = self.trainer
        decay, crops_end = trainer.config.ending_begins(trainer.budget), trainer.config.crops_end(trainer.budget)
        for stop in stops:
            while trainer.examples < min(stop, trainer.budget):
                decay_ahead = trainer.examples < decay < trainer.budget
                until = min(each for each in (stop, decay, crops_end) if each > trainer.examples)
                self.trained(trainer.train_until(until, self._stretch_seconds))
                if decay_ahead and trainer.examples >= decay:
                    self.save_before_decay()
                elif time.monotonic() - self._saved_at >= self._checkpoint_seconds:
                    self.save_progress()
            self.evaluate(stop)

    def save_before_decay(self) -> None:
        """Keep the state from which a run with a larger budget can go on."""
        self.save_progress()

    def save(self) -> None:
        self.store(checkpoint.to_bytes(self.trainer.state_dict(), self.owner))
        self._saved_examples, self._saved_at = self.trainer.examples, time.monotonic()

    def save_progress(self) -> bool:
        """Save if there has been training since the last checkpoint. Returns whether it did."""
        unsaved = self.trainer.examples > self._saved_examples
        if unsaved:
            self.save()
        return unsaved

    @abstractmethod
    def store(self, data: bytes) -> None:
        """Keep a checkpoint of the trainer as it is now."""

    @abstractmethod
    def trained(self, stretch: Stretch) -> None:
        """Hear of each stretch. Raising an exception ends the loop."""

    @abstractmethod
    def evaluate(self, stop: int) -> None: ...
