"""Asynchronous successive halving (Li et al. 2018), with rungs counted in examples.

A rung with n results has promoted at most ⌊n / η⌋ of them, best first. References run first, straight to the last
rung, and are no part of that count.
"""

from itertools import pairwise

from tuner.events import Created, Promoted
from tuner.plans import ranking
from tuner.state import SearchState, Trial


def next_decision(state: SearchState) -> Created | Promoted | None:
    spec, number = state.spec, len(state.trials)
    if number < len(spec.references):
        name, own = list(spec.references.items())[number]
        return Created(trial=number, reference=name, point=own, config=spec.config(own), target=spec.budget)
    if promotion := _promotion(state, past_quota=False):
        return promotion
    if number < spec.options.trials:
        from tuner.plans.sampling import propose  # Optuna is slow to import, and views never need it

        point, config = propose(state)
        return Created(trial=number, point=point, config=config, target=spec.rungs[0])
    # With few trials, no rung may have earned a promotion. Someone must still reach the last.
    if not _sampled(state.reached[spec.budget]) and not _sampled(list(state.unfinished.values())):
        return _promotion(state, past_quota=True)
    return None


def _promotion(state: SearchState, past_quota: bool) -> Promoted | None:
    for rung, above in reversed(list(pairwise(state.spec.rungs))):
        results = _sampled(ranking.standing(state, rung))
        promoted = sum(trial.target > rung for trial in results)
        if promoted < len(results) // state.spec.options.eta or past_quota:
            for trial in ranking.for_promotion(state, results, rung):
                if trial.target == rung:
                    return Promoted(trial=trial.id, target=above, criterion=ranking.criterion(state, results, rung))
    return None


def _sampled(trials: list[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.reference is None]


def expected_counts(state: SearchState) -> list[int]:
    """How many sampled trials will have reached each rung in the end."""
    sampled, eta = state.spec.options.trials - len(state.spec.references), state.spec.options.eta
    return [max(min(1, sampled), sampled // eta**level) for level in range(len(state.spec.rungs))]
