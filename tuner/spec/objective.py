"""What a search is after. Rankings, proposals and views all ask the `Objective`, so none of them names a cost."""

from collections.abc import Mapping
from dataclasses import dataclass

from qa.config.schema import TrainConfig
from qa.system.files import stable_hash
from tuner.spec.costs import Cost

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
