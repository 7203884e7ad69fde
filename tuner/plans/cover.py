"""`finishers: N`: at least N sampled trials are trained to the whole budget.

Halving alone finishes only the values that start well. Nothing could then be said of the others at the whole budget,
and an effect can change its sign between the first rung and the last. So the finishers that halving does not supply are
chosen to cover the space.
"""

from tuner.evidence import ranking
from tuner.evidence.pooling import novelty
from tuner.history.events import Promoted
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.plans import stages
from tuner.plans.base import InTime


def next_step(state: SearchState, in_time: InTime) -> Promoted | None:
    trial = stages.finisher_for_new_values(state, in_time) or _least_predictable(state, in_time)
    if trial is None:
        return None
    criterion = ranking.criterion(state, [trial], trial.target)
    return Promoted(trial=trial.id, target=state.spec.budget, criterion=criterion, cover=True)


def _least_predictable(state: SearchState, in_time: InTime) -> Trial | None:
    """The stopped trial whose score the finishers predict least well. An earlier budget's finishers go first."""
    spec = state.spec
    sampled = [trial for trial in state.trials if trial.reference is None and not trial.failure]
    finishers = [trial.point for trial in sampled if trial.target == spec.budget]
    if len(finishers) >= spec.options.finishers:
        return None
    stopped = [trial for trial in sampled if trial.target < spec.budget and in_time(trial)]
    stopped = [trial for trial in stopped if trial.target in spec.earlier_budgets] or stopped
    return stopped[novelty(spec.varied, finishers, [trial.point for trial in stopped]).argmax()] if stopped else None
