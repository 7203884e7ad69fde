"""What a model can cost. A new cost is one entry in `COSTS`; search files can then name it in `cost` and `limits`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from qa.scoring import metrics

if TYPE_CHECKING:
    from qa.training.trainer import Trainer


@dataclass(frozen=True)
class Cost:
    metric: str  # its name among a trial's measurements
    unit: str  # as a column's heading
    phrase: str  # what follows the number in a sentence
    scale: float = 1.0  # of that unit
    digits: int = 1
    measure: "Callable[[Trainer], float] | None" = None  # with nothing else running; None if every evaluation has it
    of_training: bool = False  # if so, it depends on the batch and the optimiser as well as on the model

    def number(self, value: float) -> str:
        return f"{value / self.scale:,.{self.digits}f}"

    def words(self, value: float) -> str:
        return f"{self.number(value)} {self.phrase}"


def _latency(trainer: "Trainer") -> float:
    from qa.training.bench import latency_ms  # imports torch, which the driver does without

    return latency_ms(trainer)


def _train_seconds(trainer: "Trainer") -> float:
    from qa.training.bench import training_speed

    return trainer.budget / training_speed(trainer, seconds=0.5)


DEFAULT_COST = "flops"
COSTS = {
    "flops": Cost(metrics.FLOPS, "MFLOPs", "MFLOPs an example", 1e6),
    "parameters": Cost(metrics.PARAMETERS, "parameters", "parameters", digits=0),
    "latency_ms": Cost(metrics.LATENCY, "latency ms", "ms an answer on one core", measure=_latency),
    "train_seconds": Cost(
        metrics.TRAIN_SECONDS, "train s", "s of training", digits=0, measure=_train_seconds, of_training=True
    ),
}
