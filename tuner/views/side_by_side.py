"""Several searches side by side: the tables and the sentences that the terminal and the page share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from qa.scoring import names
from tuner.evidence.across import Difference, Search, differences
from tuner.evidence.decision import decide
from tuner.evidence.standings import Candidate
from tuner.history.trial import Trial
from tuner.spec import labels
from tuner.spec.objective import COSTS, DEFAULT_COST, Cost
from tuner.spec.scale import RATE
from tuner.views import advice, answer, describe, tuning
from tuner.views.table import Table


@dataclass(frozen=True)
class SideBySide:
    searches: Sequence[Search]

    @cached_property
    def cost(self) -> Cost:
        """The searches' own, if they agree. Every search has measured FLOPs."""
        costs = {search.state.spec.objective.cost for search in self.searches}
        return costs.pop() if len(costs) == 1 else COSTS[DEFAULT_COST]

    def cost_of(self, search: Search, model: Candidate) -> float:
        return search.state.measured(model.trial)[self.cost.metric]

    def front(self, search: Search) -> list[Candidate]:
        """At its whole budget, best first."""
        return decide(search.state).standings.front(lambda each: self.cost_of(search, each))

    def references(self, search: Search) -> list[Candidate]:
        front = self.front(search)
        return [each for each in decide(search.state).standings.ranked if each.trial.reference and each not in front]

    @cached_property
    def fronts(self) -> Table:
        rows = [
            {"name": search.name, "budget": f"{search.state.spec.budget:,}", "model": each.trial.label}
            | {"lr": _rate(search, each.trial)}
            | {names.ESTIMATED_F1: f"{each.f1.mean:.1f}", names.ABSTAINS: f"{each.abstain_rate:.0f}"}
            | {self.cost.unit: self.cost.number(self.cost_of(search, each)), "runs": str(len(each.runs))}
            for search in self.searches
            for each in [*self.front(search), *self.references(search)]
        ]
        return Table.of(rows)

    @cached_property
    def sentences(self) -> list[str]:
        """Each search's own answer, and then each search against the first."""
        first = self.searches[0]
        lines = [f"{each.name}: {advice.completed(answer.lines(each)[0], each.name)}" for each in self.searches]
        for search in self.searches[1:]:
            lines += [*map(_sentence, differences(first, search))] or [
                f"{search.name} and {first.name} were scored on different questions, so their scores do not compare."
            ]
        return [*lines, *map(_effort, self.searches)]


def _rate(search: Search, trial: Trial) -> str:
    rate = tuning.values_for(search, trial).get(RATE, trial.config.optimizer.lr)
    return labels.value(rate) if trial.config.train else ""


def _effort(search: Search) -> str:
    """A search that was tuned, or that trained for longer, had an advantage."""
    state = search.state
    tuned = dict.fromkeys(name for trial in state.trials for name in trial.tuned)
    did = f"tuned the {tuning.nouns(tuned)}" if tuned else "tuned nothing"
    held = f" Its results hold at a learning rate of {rates}." if (rates := tuning.rates(state.trials)) else ""
    return f"{search.name} {did}, and its {describe.effort(state)}.{held}"


def _sentence(found: Difference) -> str:
    (first, second), (ours, theirs), change = found.searches, found.models, found.change
    verdict = ("ahead of" if change.mean > 0 else "behind") if change.clear else "not clearly different from"
    sentence = (
        f"The {found.role} of {second.name}, {theirs.label}, is {verdict} "
        f"that of {first.name}, {ours.label}: {found.scores[1]:.1f} against {found.scores[0]:.1f} F1 on "
        f"the same {found.questions:,} questions ({answer.interval_text(change, 'F1')})."
    )
    fixed = [
        f"{_rate(search, model)} in {search.name}"
        for search, model in zip(found.searches, found.models, strict=True)
        if tuning.rates([model])
    ]
    if fixed:
        sentence += f" That holds at an untuned learning rate of {labels.listed(fixed)}."
    if not found.over_seeds:
        sentence += " That allows for other questions but not for other seeds, as runs are too few."
    return sentence
