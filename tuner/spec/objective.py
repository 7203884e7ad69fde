"""What a search is after, and what a model can cost.

Rankings, proposals and views all ask the `Objective`, so a new cost is one entry in `COSTS`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from qa.config.schema import TrainConfig
from qa.scoring import metrics
from qa.system.files import stable_hash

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

_OF_BATCHES = ("batch_size", "accumulation", "windows", "crop", "lanes")
_OF_TRAINING = (*_OF_BATCHES, "optimizer.name", "precision", "compile", "train")


@dataclass(frozen=True)
class Objective:
    tradeoff: bool  # if so, a cheaper model is worth keeping even though it scores less
    cost: Cost
    limits: Mapping[Cost, float]  # upper bounds
    margin: float  # the difference in F1 that does not matter

    def cost_of(self, measured: Mapping[str, float]) -> float:
        return measured[self.cost.metric]

    @property
    def to_measure(self) -> list[Cost]:
        """The costs that must be known before a configuration is trained."""
        return list(dict.fromkeys([*self.limits, *([self.cost] if self.cost.measure else [])]))

    def shape_of(self, config: TrainConfig) -> str:
        """A key that is equal for configurations whose costs are equal, so that they are measured once."""
        training = any(cost.of_training for cost in self.to_measure)
        shaping = {
            name: value
            for name, value in config.settings().items()
            if name.startswith(("model.", "max_context", *(_OF_TRAINING if training else ())))
            and (training or not name.endswith("dropout"))
        }
        return stable_hash(shaping)[:16]

    def excess(self, measured: Mapping[str, float]) -> str | None:
        """The first limit that these measurements break, as a sentence."""
        for cost, limit in self.limits.items():
            if measured.get(cost.metric, 0) > limit:
                return f"It needs {cost.words(measured[cost.metric])}, and the limit is {limit / cost.scale:,.10g}."
        return None
