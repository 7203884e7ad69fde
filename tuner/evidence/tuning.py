"""What one configuration's tuning runs show. `plans/tuning.py` says which are trained.

All tuning runs share a seed that no scored run has. None counts in a score, since the best of them was partly lucky.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from qa.config.settings import Settings
from qa.scoring import metrics
from tuner.evidence import ranking
from tuner.history.state import SearchState
from tuner.history.trial import Trial, configuration_of
from tuner.spec.scale import MAX_WIDENINGS, Scale

MAX_SHIFT = 0.25  # of a step. A score falls faster above its best rate than below it, which misleads a parabola.


@dataclass(frozen=True)
class Sweep:
    """One setting's tuning runs, by step. The other tuned settings are `held`."""

    state: SearchState
    setting: str
    scale: Scale
    held: Settings
    runs: Mapping[int, Trial]

    def values_at(self, step: float) -> Settings:
        return self.held | {self.setting: self.scale.at(step)}

    def metric(self, steps: Iterable[int], stop: int) -> str:
        """Where F1 counts at all, it does so once it is above the floor, as in a search."""
        if ranking.tunes_by_loss(self.state, self.state.spec.tuning_stops[-1]):
            return metrics.NLL
        results = [self.runs[step].results[stop] for step in steps if stop in self.runs[step].results]
        return metrics.FITTED_F1 if any(ranking.clears_floor(self.state, each) for each in results) else metrics.NLL

    def scores(self, steps: Iterable[int], stop: int) -> dict[int, float]:
        """Of those that got so far. Larger is better."""
        metric = self.metric(steps := list(steps), stop)
        results = {step: self.runs[step].results[stop] for step in steps if stop in self.runs[step].results}
        return {
            step: (-1 if metric == metrics.NLL else 1) * each.metrics.get(metric, 0) for step, each in results.items()
        }

    def best_of(self, steps: Iterable[int], stop: int) -> int | None:
        """Of equals, the nearest to the middle of the range."""
        scores, middle = self.scores(steps, stop), (len(self.scale.first) - 1) / 2
        return max(scores, key=lambda step: (scores[step], -abs(step - middle), -step), default=None)

    @property
    def best(self) -> int | None:
        return self.best_of(self.runs, self.state.spec.tuning_stops[-1])

    @property
    def value(self) -> float | None:
        """The peak of the parabola through the best run and its neighbours. One that diverged is infinitely bad."""
        if (best := self.best) is None:
            return None
        if self.scale.listed or not {best - 1, best + 1} <= self.runs.keys():
            return self.scale.at(best)
        scores = self.scores(self.runs, self.state.spec.tuning_stops[-1])
        below, above = (min(scores[best] - scores.get(step, -math.inf), 1e9) for step in (best - 1, best + 1))
        shift = (below - above) / (2 * (below + above)) if below + above else 0.0
        return self.scale.at(best + min(MAX_SHIFT, max(-MAX_SHIFT, shift)))

    @property
    def at_edge(self) -> bool:
        if self.best is None or self.scale.is_least(self.scale.at(self.best)):
            return False
        return not {self.best - 1, self.best + 1} <= self.runs.keys()


def sweeps(state: SearchState, reference: str | None, point: Settings) -> list[Sweep]:
    """One for each tuned setting of this configuration. Each holds the earlier settings at their best values."""
    runs = [run for run in state.tuning if run.configuration == configuration_of(reference, point)]
    scales = {name: state.spec.scale(name, point) for name in (runs[0].tuned if runs else state.spec.tuned_for(point))}
    held: Settings = {name: scale.value(0) for name, scale in scales.items()}
    found = []
    for name, scale in scales.items():
        steps = sorted(range(-MAX_WIDENINGS, len(scale.first) + MAX_WIDENINGS), key=abs, reverse=True)
        step_of = {scale.at(step): step for step in steps}  # whole numbers may repeat at the far steps
        own = [run for run in runs if run.tuned == held | {name: run.tuned[name]} and run.tuned[name] in step_of]
        found.append(sweep := Sweep(state, name, scale, held, {step_of[run.tuned[name]]: run for run in own}))
        if sweep.value is None:
            break
        held = held | {name: sweep.value}
    return found
