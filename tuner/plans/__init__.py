"""Plans decide what to train next. Each is a pure function of the state, and knows nothing of Ray."""

from tuner.events import Created, Promoted
from tuner.plans import asha, confirm, grid
from tuner.plans.asha import InTime
from tuner.state import SearchState


def next_decision(state: SearchState, in_time: InTime = lambda trial: True) -> Created | Promoted | None:
    """None when the plan has nothing to add until a trial reports, or nothing at all if none is unfinished."""
    plan = asha if state.spec.options.plan == "asha" else grid
    return (None if state.confirming else plan.next_decision(state, in_time)) or confirm.next_decision(state, in_time)
