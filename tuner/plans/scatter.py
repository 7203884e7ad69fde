"""The values of the tuned settings for a sampled trial.

They are scattered evenly around the values that the runs so far say are best for a point like this one. A sampler that
closed in on the best would leave the fit nothing to tell the peak by. As the best moves, the range widens with it.
"""

from qa.config.settings import Settings
from tuner.evidence.standings import Standings
from tuner.history.state import SearchState
from tuner.spec.scale import MAX_WIDENINGS

SPREAD = 0.8  # to each side, in positions
_STRIDES = (0.618, 0.414, 0.732, 0.236)  # irrational, nearly, so that any number of trials is spread evenly


def scattered(state: SearchState, point: Settings) -> Settings:
    spec, sampled = state.spec, [trial for trial in state.trials if not trial.reference]
    if not (names := spec.tuned_for(point)):
        return {}
    centres = _centres(state, point)
    values: Settings = {}
    for number, name in enumerate(names):
        scale = spec.scale(name, point)
        offset = SPREAD * (2 * ((0.5 + len(sampled) * _STRIDES[number % len(_STRIDES)]) % 1) - 1)
        position = min(centres.get(name, 0.0) + offset, _ceiling(state, name) - abs(offset) / 2)
        position = min(1 + MAX_WIDENINGS, max(-1 - MAX_WIDENINGS, position))
        nearer = (scale.value(position * share) for share in (1, 0.75, 0.5, 0.25))
        values[name] = next(
            (each for each in nearer if spec.is_possible(point | values | {name: each})), scale.value(0)
        )
    return values


def _centres(state: SearchState, point: Settings) -> dict[str, float]:
    """The best positions, by the highest rung that tells.

    A short run likes a higher rate than a whole one does, so its peak only pulls the values far enough to reach it.
    """
    for rung in reversed(state.spec.rungs):
        if (pool := Standings(state, rung).pool) and pool.has_noise:
            slack = 0 if rung == state.spec.budget else SPREAD
            return {name: peak - max(-slack, min(slack, peak)) for name, (peak, _) in pool.best(point).items()}
    return {}


def _ceiling(state: SearchState, name: str) -> float:
    """Well below the lowest position that diverged, of those above every one that did not."""
    sound: list[float] = []
    diverged: list[float] = []
    for trial in state.trials:
        if name in trial.tuned and not trial.reference and (trial.results or trial.failure == "diverged"):
            position = state.spec.scale(name, trial.point).position(trial.tuned[name])
            (diverged if trial.failure == "diverged" else sound).append(position)
    return min((each - SPREAD / 2 for each in diverged if all(each > other for other in sound)), default=float("inf"))
