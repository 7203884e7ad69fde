"""The race: once the trials are done, the contenders are trained again on fresh seeds.

Where contenders are too close to call, another seed for them tells more than another configuration would. The number of
runs is fixed beforehand: stopping as soon as one looked ahead would call equal models different too often.
"""

from tuner.evidence.best_values import best_values, values_of
from tuner.evidence.decision import decide
from tuner.evidence.standings import CONTENDERS
from tuner.history.events import Created
from tuner.history.state import SearchState
from tuner.plans.base import InTime, repeated


def next_step(state: SearchState, in_time: InTime) -> Created | None:
    """The next run goes to the contender that has had fewest. Who the contenders are may change with each result."""
    runs = state.spec.options.race
    if len(state.latest_race) >= runs or not in_time(None):
        return None
    contenders = decide(state).standings.contenders()
    begun = [run.source for run in state.race if run.target == state.spec.budget]
    had = {each: sum(begun.count(own.id) for own in each.runs) for each in contenders}
    unfinished = [trial for trial in state.unfinished.values() if trial.phase in ("search", "tune")]
    if training := len({trial.reference or trial.id for trial in unfinished}):
        # Rather than stand idle, begin with those who stay contenders however the last trials end.
        contenders = [each for each in contenders[: max(0, CONTENDERS - training)] if had[each] < runs // CONTENDERS]
    elif len(contenders) < 2:
        return None
    if not (contenders := [each for each in contenders if each.trial.config.train]):
        return None
    source = min(contenders, key=had.__getitem__).trial
    seed = state.spec.on_own_seed(source.config, len(state.all_trials)).seed
    return repeated(state, source, "race", values_of(best_values(state, source)), seed, state.spec.budget)
