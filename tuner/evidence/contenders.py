"""Which of a search's trials a confirmation should train again."""

from collections.abc import Sequence

from tuner.evidence import ranking
from tuner.evidence.decision import decide
from tuner.evidence.standings import CONTENDERS
from tuner.history.state import SearchState
from tuner.history.trial import Trial


def contenders(state: SearchState, included: Sequence[Trial] = ()) -> list[int]:
    """Those of earlier confirmations, the search's own, the references, and any that the user adds."""
    earlier = [state.all_trials[number] for number in state.confirmation.contenders] if state.confirmation else []
    references = [trial for trial in state.reached[state.spec.budget] if trial.reference]
    chosen = _distinct([*earlier, *_of_the_search(state), *references, *included])
    if len(chosen) < 2:  # the nearest rival, though it was stopped
        chosen = _distinct([*chosen, *(trial for trial in ranking.furthest_first(state) if not trial.failure)])[:2]
    return [trial.id for trial in chosen]


def is_confirmed(state: SearchState) -> bool:
    """Whether a confirmation has ended, and the search has found no contender since that it did not try."""
    if state.confirmation is None or state.confirmation_open or not state.concluded:
        return False
    return state.evaluations == state.confirmed_after or contenders(state) == state.confirmation.contenders


def _of_the_search(state: SearchState) -> list[Trial]:
    """The choice, its closest rival, the others that the answer names, and then the next best."""
    decision = decide(state)
    named = [decision.choice, decision.rival, decision.best_searched, decision.smallest_searched]
    trials = [each.trial for each in [*named, *decision.standings.ranked] if each and each.trial.reference is None]
    return _distinct(trials)[:CONTENDERS]


def _distinct(trials: list[Trial]) -> list[Trial]:
    """One trial of each configuration, whatever its seed and its tuned values."""
    first: dict[str, Trial] = {}
    for trial in trials:
        settings = trial.config.settings() | dict.fromkeys(["seed", "budget", *trial.tuned])
        first.setdefault(str(settings), trial)
    return list(first.values())
