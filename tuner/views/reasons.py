"""Why each sampled trial went on from a rung, or did not."""

from collections import Counter

from tuner.evidence import ranking
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.spec import labels

_RANK, _COVER, _AUDIT = "for a high rank", "to cover the settings", "to check the stopping"


def _judged(state: SearchState) -> dict[int, list[Trial]]:
    """The trials that each rung compared, in the order in which they may go on."""
    found = {}
    for rung in [] if state.spec.grid else state.spec.rungs[:-1]:
        trials = [each for each in ranking.standing(state, rung) if rung in (each.target, *each.promotions)]
        found[rung] = ranking.for_promotion(state, [each for each in trials if not each.reference], rung)
    return found


def _cause(trial: Trial, rung: int) -> str | None:
    """Why it went on from this rung, if it did."""
    if (event := trial.promotions.get(rung)) is None:
        return None
    return _AUDIT if event.audit else _COVER if event.cover else _RANK


def of_trials(state: SearchState) -> dict[int, str]:
    """By id, at the last rung that compared the trial. Its place is among all that have reached that rung by now."""
    found = {} if state.spec.grid else {trial.id: "a reference" for trial in state.trials if trial.reference}
    for rung, trials in _judged(state).items():
        top = max(1, len(trials) // state.spec.options.eta)
        uncovered = f", and not picked {_COVER}" if any(trial.covered_from for trial in trials) else ""
        for place, trial in enumerate(trials, 1):
            rank, cause = f"rank {place:,} of {len(trials):,}", _cause(trial, rung)
            if cause is None and place <= top:
                found[trial.id] = f"{rank}; has not had its turn"
            elif cause is None:
                found[trial.id] = f"{rank}; outside the top {top:,}{uncovered}"
            elif cause == _RANK:
                found[trial.id] = rank if place <= top else f"ranked high at the time; now {rank}"
            else:
                found[trial.id] = f"{cause}; {rank}"
    return found


def of_rungs(state: SearchState) -> list[str]:
    lines = []
    for rung, trials in _judged(state).items():
        causes = Counter(filter(None, (_cause(trial, rung) for trial in trials)))
        if causes:
            parts = labels.listed([f"{causes[each]:,} {each}" for each in (_RANK, _COVER, _AUDIT) if each in causes])
            went = f"{causes.total():,} of {labels.count(len(trials), 'trial')} went on"
            lines.append(f"After {rung:,} examples, {went}: {parts}.")
    if lines and state.spec.objective.tradeoff:
        lines.append("A trial ranks high if no other is both better and cheaper.")
    if any(trial.covered_from for trial in state.trials):
        lines.append("To cover the settings, some go on whatever their rank, since what starts badly may end well.")
    return lines
