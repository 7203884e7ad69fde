"""A search's present answer, which every view shows: its confirmation's while that is current, and else its own."""

from dataclasses import dataclass
from functools import cached_property

from qa.data.corpus import Corpus
from tuner.evidence.comparison import Comparison, compare
from tuner.evidence.contenders import is_confirmed
from tuner.evidence.decision import Decision, decide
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
