"""A search's present answer, which every view shows: its confirmation's while that is current, and else its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from qa.data.corpus import Corpus
from tuner.evidence import ranking
from tuner.evidence.comparison import Comparison, compare
from tuner.evidence.decision import Decision, decide
from tuner.evidence.standings import CONTENDERS
from tuner.evidence.tested import Tested, tested
from tuner.evidence.verdict import Verdict
from tuner.history.corpus import open_corpus
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.storage.folder import Folder


@dataclass(frozen=True, eq=False)
class Findings:
    """Make a new one when the state has changed. Only a confirmed search's answer needs more than the journal."""

    folder: Folder
    state: SearchState
    live: bool = False  # whether a driver is at work, which the journal cannot know

    @cached_property
    def corpus(self) -> Corpus:
        return open_corpus(self.folder, self.state.record.corpus.fingerprint)

    @cached_property
    def confirmed(self) -> bool:
        return is_confirmed(self.state)

    @cached_property
    def comparison(self) -> Comparison | None:
        """None also if the confirmation failed."""
        return compare(self.folder, self.state, self.corpus) if self.confirmed else None

    @cached_property
    def tested(self) -> list[Tested]:
        """The tests of effects at the present budget. They play no part in the choice."""
        return [tested(self.folder, self.state, self.corpus, test) for test in self.state.effect_tests]

    @property
    def judged(self) -> Comparison | Decision:
        return self.comparison or decide(self.state)

    @property
    def verdict(self) -> Verdict:
        return "none" if self.confirmed and not self.comparison else self.judged.verdict

    @property
    def choice(self) -> Trial | None:
        """There is one as soon as a trial has finished, whatever the verdict."""
        return self.judged.choice.trial if self.judged.choice else None

    @property
    def recommended(self) -> Trial | None:
        """The choice, once nothing is left to run and it beats always abstaining."""
        is_final = self.state.concluded and not self.state.confirmation_open
        return self.choice if is_final and self.verdict != "none" else None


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
    settings = [trial.config.settings() | dict.fromkeys(["seed", "budget", *trial.tuned]) for trial in trials]
    return [trial for place, trial in enumerate(trials) if settings[place] not in settings[:place]]
