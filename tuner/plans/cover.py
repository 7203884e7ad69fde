"""`finishers: N`: at least N sampled trials are trained to the whole budget.

Halving alone finishes only the values that start well. Nothing could then be said of the others at the whole budget,
and an effect can change its sign between the first rung and the last. So the finishers that halving does not supply are
chosen to cover the space. A few more may widen the range of a tuned setting.
"""

from tuner.evidence import ranking
from tuner.evidence.pooling import novelty
from tuner.evidence.standings import Standings
from tuner.history.events import Promoted
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.plans import stages
from tuner.plans.base import InTime

FOR_EDGES = 3  # the most finishers that are added because a best value lies on an edge


def next_step(state: SearchState, in_time: InTime) -> Promoted | None:
    trial = stages.finisher_for_new_values(state, in_time) or _beyond_the_edge(state, in_time)
    return _promoted(state, trial or _least_predictable(state, in_time, state.spec.options.finishers))


def before_next_trial(state: SearchState, in_time: InTime) -> Promoted | None:
    """Half way through a search that tunes, the finishers catch up. So whole runs place the later trials' values."""
    spec, begun = state.spec, sum(trial.reference is None for trial in state.trials)
    share = begun / max(1, spec.options.trials - len(spec.references))
    if not spec.tune or share < 1 / 2:
        return None
    return _promoted(state, _least_predictable(state, in_time, int(share * spec.options.finishers)))


def _promoted(state: SearchState, trial: Trial | None) -> Promoted | None:
    if trial is None:
        return None
    criterion = ranking.criterion(state, [trial], trial.target)
    return Promoted(trial=trial.id, target=state.spec.budget, criterion=criterion, cover=True)


def _sides(state: SearchState, in_time: InTime) -> tuple[list[Trial], list[Trial]]:
    """The sampled trials that go on to the whole budget, and the stopped ones that still could."""
    sampled = [trial for trial in state.trials if trial.reference is None and not trial.failure]
    stopped = [each for each in sampled if each.target < state.spec.budget and not each.unfinished and in_time(each)]
    return [trial for trial in sampled if trial.target == state.spec.budget], stopped


def _beyond_the_edge(state: SearchState, in_time: InTime) -> Trial | None:
    """If the best configuration's best value is the last that the finishers tried, a stopped trial that lies beyond."""
    spec, (finishers, stopped) = state.spec, _sides(state, in_time)
    usual = max(spec.options.finishers, sum(not trial.covered_from for trial in finishers))
    if not spec.tune or not stopped or len(finishers) >= usual + FOR_EDGES:
        return None
    standings = Standings(state, spec.budget)
    if not (pool := standings.pool) or not pool.has_noise or not standings.searched:
        return None
    for name, (edge, at_edge) in pool.best(standings.searched[0].trial.point).items():
        outwards = 1 if edge > min(pool.tuned[name]) else -1
        beyond = {
            trial.id: outwards * (spec.scale(name, trial.point).position(trial.tuned[name]) - edge)
            for trial in (*stopped, *finishers)
            if name in trial.tuned
        }
        furthest = state.all_trials[max(beyond, key=beyond.__getitem__)]
        shows_a_curve = len(set(pool.tuned[name])) >= 3
        if shows_a_curve and at_edge and beyond[furthest.id] > 0 and furthest in stopped:
            return furthest
    return None


def _least_predictable(state: SearchState, in_time: InTime, wanted: int) -> Trial | None:
    """The stopped trial whose score the finishers predict least well. An earlier budget's finishers go first."""
    spec, (finishers, stopped) = state.spec, _sides(state, in_time)
    if len(finishers) >= wanted or not stopped:
        return None
    stopped = [trial for trial in stopped if trial.target in spec.earlier_budgets] or stopped
    known, points = ([trial.point for trial in trials] for trials in (finishers, stopped))
    return stopped[novelty(spec.varied, known, points).argmax()]
