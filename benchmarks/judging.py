"""What the recorded curves show to be best, and what a search of them found."""

import math
import statistics
from dataclasses import dataclass

import strategies
from curves import Run


class Truth:
    """What training every configuration to the end, on one seed, shows."""

    def __init__(self, recorded: list[Run], metric: str, seed: int) -> None:
        self.metric, self.seed = metric, seed
        self.runs = sorted((run for run in recorded if run.seed == seed), key=self.score, reverse=True)
        seeds = [[self.score(other) for other in recorded if other.point == run.point] for run in self.runs]
        variances = [statistics.variance(scores) for scores in seeds if len(scores) > 1]
        if not variances:
            raise SystemExit("The table has no configuration on two seeds, so seed noise is unknown.")
        self.noise = math.sqrt(statistics.fmean(variances))
        self.best = [run for run in self.runs if self.as_good(run, self.runs[0])]
        self.front = [
            run for place, run in enumerate(self.runs) if all(run.flops < each.flops for each in self.runs[:place])
        ]

    def score(self, run: Run) -> float:
        return -run.final["nll"] if self.metric == "nll" else run.final[self.metric]

    def as_good(self, run: Run, other: Run) -> bool:
        return self.score(run) >= self.score(other) - self.noise

    def share_of_front(self, finished: list[Run]) -> float:
        """A point of the front is found by a run that is as good and costs no more."""
        return statistics.fmean(
            any(run.flops <= point.flops and self.as_good(run, point) for run in finished) for point in self.front
        )


@dataclass
class Outcome:
    """One search. Compute is CPU seconds of training and scoring."""

    finished: dict[Run, float]  # the compute spent when each run reached the whole budget
    total: float

    @classmethod
    def of(cls, steps: strategies.Steps) -> "Outcome":
        finished, trained, spent = {}, {}, 0.0
        for run, stop in steps:
            row = run.rows[stop]
            spent += row["train_seconds"] - trained.get(run, 0) + row["eval_seconds"]
            trained[run] = row["train_seconds"]
            if stop == run.budget:
                finished[run] = spent
        return cls(finished, spent)

    def compute_to(self, wanted: list[Run]) -> float:
        return min(self.finished.get(run, math.inf) for run in wanted)

    def finished_within(self, compute: float) -> list[Run]:
        return [run for run, spent in self.finished.items() if spent <= compute]
