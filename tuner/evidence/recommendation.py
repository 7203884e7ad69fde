"""Which model, at what cost, and how sure; or why there is nothing to recommend."""

from typing import NamedTuple

from tuner.evidence import answer
from tuner.evidence.answer import interval_text
from tuner.evidence.comparison import Comparison
from tuner.evidence.contenders import contenders
from tuner.evidence.decision import decide
from tuner.history.state import SearchState
from tuner.history.trial import Trial


class Recommendation(NamedTuple):
    trial: Trial | None
    sentence: str
    notes: list[str]


def recommend(state: SearchState, live: bool, comparison: Comparison | None) -> Recommendation:
    if reason := _not_ready(state, live):
        return Recommendation(None, f"No recommendation: {reason}.", [])
    if state.confirmation and not comparison:
        return Recommendation(None, "No recommendation: the confirmation failed, as no model finished two runs.", [])
    current = state.confirmation and contenders(state) == state.confirmation.contenders
    found = _confirmed(comparison) if comparison and current else _unconfirmed(state)
    if state.confirmation and not current:
        found.notes.append("The search has new finalists since it was confirmed.")
    if state.record.corpus.generated:
        found.notes.append("The data is generated, so this says nothing about real questions.")
    return found


def _not_ready(state: SearchState, live: bool) -> str | None:
    doing = "is still running" if live else "was interrupted, and `python -m tuner {}` goes on with it"
    if not state.trials:
        return "the search is empty, as no trial has begun"
    if state.ended == "failed":
        return "the search has failed, as no trial finished"
    if not state.concluded:
        return f"the search {doing.format('resume')}"
    if state.confirmation_open:
        return f"the confirmation {doing.format('confirm')}"
    return None


def _unconfirmed(state: SearchState) -> Recommendation:
    decision = decide(state)
    trial = None if decision.verdict == "none" else decision.trial
    return Recommendation(trial, answer.headline(state), answer.reasons(state))


def _confirmed(comparison: Comparison) -> Recommendation:
    choice = comparison.choice
    notes = [f"{trial.name} is left out: fewer than two of its runs finished." for trial in comparison.left_out]
    notes += [
        f"{each.lost} of {each.lost + len(each.runs)} runs of {each.trial.name} diverged or failed, "
        "and its mean leaves them out."
        for each in comparison.contenders
        if each.lost
    ]
    name, cost, verdict = choice.trial.label, _cost(comparison), _verdict(comparison)
    seeds = f"{len(choice.runs)} fresh seeds and " * choice.trial.config.train
    scored = f"{seeds}{len(comparison.paragraphs):,} {comparison.questions}"
    if not comparison.above_floor:
        sentence = (
            f"No recommendation: on {scored}, no model is clearly above the {comparison.floor:.1f} F1 "
            "of always abstaining."
        )
        return Recommendation(None, sentence, [f"The one to try with a larger budget is {name}: {verdict}.", *notes])
    score = (
        f"It scores {choice.mean('F1'):.1f} F1 on {scored}, abstaining on {choice.abstain_rate:.0f}% of them. "
        f"Always abstaining scores {comparison.floor:.1f}."
    )
    return Recommendation(choice.trial, f"{answer.advised(choice.trial)}: {verdict}.", [score, cost, *notes])


def _verdict(comparison: Comparison) -> str:
    choice, metric = comparison.choice, comparison.metric
    rival = next((each for each in [*comparison.level, *comparison.ranked] if each is not choice), None)
    if rival is None:
        return "no other model could be compared with it"
    gap = comparison.between(choice, rival, metric)
    against = f"{rival.trial.name} ({interval_text(gap, metric)})"
    if gap.clear and choice is comparison.ranked[0]:
        return f"it is clearly ahead of the next, {against}"
    if gap.clear:
        return f"it is behind {against}, whose runs are too unsteady to rely on"
    unsteady = rival.lost > choice.lost or (metric == "F1" and rival not in comparison.above_floor)
    cheaper = "it costs no more" if choice is comparison.ranked[0] else "it is cheaper"
    return f"there is no clear difference from {against}, and {'it is the safer choice' if unsteady else cheaper}"


def _cost(comparison: Comparison) -> str:
    contender = comparison.choice
    speed = f", and trains on {contender.speed:,.0f} examples a second ({contender.device})" if contender.speed else ""
    return f"It takes {comparison.objective.cost.words(comparison.objective.cost_of(contender.measured))}{speed}."
