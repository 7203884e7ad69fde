"""Three readings of each comparison in a grid.

- `shared`: both sides have the first side's tuned values, as in an ablation that is made by hand.
- `tuned`: each side has its own. This is the comparison that the answer and the effects speak of.
- `equal_cost`: each side has its own, and the cheaper one trains on as many more examples as its saving pays for.

A grid that tunes nothing has the first reading alone.
"""

from typing import Literal, NamedTuple

from qa.config.settings import Settings
from qa.scoring import metrics
from tuner.evidence.decision import decide
from tuner.evidence.intervals import Interval
from tuner.evidence.standings import Candidate, between
from tuner.history.state import SearchState
from tuner.history.trial import Trial, configuration_of
from tuner.spec.search_spec import SearchSpec

Name = Literal["shared", "tuned", "equal_cost"]
SAME_COST = 1.02  # costs that are closer than this ratio count as equal
MAX_RATIO = 8.0  # beyond it, the cheaper side is not trained to equal cost


class Side(NamedTuple):
    """How one configuration is trained for a reading."""

    candidate: Candidate
    values: Settings  # of the tuned settings
    examples: int

    def is_own(self, state: SearchState) -> bool:
        """If so, the grid's own runs serve."""
        return (self.values, self.examples) == (self.candidate.trial.tuned, state.spec.budget)

    def runs(self, state: SearchState) -> list[Trial]:
        """Those that have begun."""
        if self.is_own(state):
            return self.candidate.runs
        own = [run for run in state.readings if run.configuration == self.candidate.trial.configuration]
        return [run for run in own if (run.tuned, run.target) == (self.values, self.examples)]


class Reading(NamedTuple):
    name: Name
    first: Side
    other: Side

    def change(self, state: SearchState) -> Interval | None:
        """The other side's fitted F1 minus the first's. None unless both have a run that finished."""
        if self.first.is_own(state) and self.other.is_own(state):
            return decide(state).standings.lead(self.other.candidate, self.first.candidate)
        ours, theirs = ([run for run in side.runs(state) if run.results] for side in (self.other, self.first))
        return between(ours, theirs) if ours and theirs else None


def compared(spec: SearchSpec) -> list[tuple[str | None, Settings]]:
    """A grid's references, and its points too if they differ in one setting alone. Each is set against the first."""
    return [(name, own) for name, own in spec.grid if name or len(spec.space) == 1]


def readings(state: SearchState) -> list[Reading]:
    """For each compared configuration that has finished, once the first has."""
    found, configurations = [], [configuration_of(*each) for each in compared(state.spec)]
    for first, other in decide(state).standings.against_first(configurations):
        ours, theirs = (Side(each, each.trial.tuned, state.spec.budget) for each in (first, other))
        if not state.spec.tune:
            found.append(Reading("shared", ours, theirs))
            continue
        if first.trial.config.train and other.trial.config.train:
            settings = first.trial.config.settings()
            shared = {name: settings.get(name, value) for name, value in theirs.values.items()}
            if shared or not ours.values:  # else the other side has a fixed value, which the user does not want changed
                found.append(Reading("shared", ours, theirs._replace(values=shared)))
        found.append(Reading("tuned", ours, theirs))
        if first.trial.config.train and other.trial.config.train:
            found += _at_equal_cost(state, ours, theirs)
    return found


def further_sides(state: SearchState) -> list[Side]:
    """Those of the readings that the grid's own runs do not serve."""
    return [side for each in readings(state) for side in (each.first, each.other) if not side.is_own(state)]


def training_cost(state: SearchState, trial: Trial) -> float:
    """The search's own cost if that is one of training, and else FLOPs."""
    cost = state.spec.objective.cost
    return state.measured(trial)[cost.metric if cost.of_training else metrics.FLOPS]


def _at_equal_cost(state: SearchState, ours: Side, theirs: Side) -> list[Reading]:
    costs = [training_cost(state, side.candidate.trial) for side in (ours, theirs)]
    if max(costs) > MAX_RATIO * min(costs):
        return []
    if max(costs) > SAME_COST * min(costs):
        ours, theirs = (
            side._replace(examples=round(side.examples * max(costs) / cost))
            for side, cost in zip((ours, theirs), costs, strict=True)
        )
    return [Reading("equal_cost", ours, theirs)]
