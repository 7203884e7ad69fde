"""Plans decide what to train next. Each is a pure function of the state, and knows nothing of Ray."""

from tuner.events import Created, Promoted
from tuner.plans import asha, grid
from tuner.state import SearchState


def next_decision(state: SearchState) -> Created | Promoted | None:
    """None when the plan has nothing to add until a trial reports, or nothing at all if none is unfinished."""
    return (asha if state.spec.options.plan == "asha" else grid).next_decision(state)
