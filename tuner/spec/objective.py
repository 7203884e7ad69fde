"""What a search is after. Rankings, proposals and views all ask the `Objective`, so none of them names a cost."""

from collections.abc import Mapping
from dataclasses import dataclass

from qa import metrics


@dataclass(frozen=True)
class Cost:
    metric: str  # its name among a trial's measurements
    unit: str  # as a column's heading
    phrase: str  # what follows the number in a sentence
    scale: float = 1.0  # of that unit
    digits: int = 1

    def number(self, value: float) -> str:
        return f"{value / self.scale:,.{self.digits}f}"

    def words(self, value: float) -> str:
        return f"{self.number(value)} {self.phrase}"


COSTS = {
    "flops": Cost(metrics.FLOPS, "MFLOPs", "MFLOPs an example", 1e6),
    "parameters": Cost(metrics.PARAMETERS, "parameters", "parameters", digits=0),
}


@dataclass(frozen=True)
class Objective:
    tradeoff: bool  # if so, a cheaper model is worth keeping even though it scores less
    cost: Cost

    def cost_of(self, measured: Mapping[str, float]) -> float:
        return measured[self.cost.metric]
