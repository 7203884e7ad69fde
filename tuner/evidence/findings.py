"""Everything that a search's folder shows, gathered once for the terminal and the report."""

from dataclasses import dataclass

from qa.data.corpus import Corpus
from tuner.evidence.comparison import Comparison, compare
from tuner.evidence.recommendation import Recommendation, recommend
from tuner.history.corpus import open_corpus
from tuner.history.state import SearchState
from tuner.storage.folder import Folder


@dataclass(frozen=True)
class Findings:
    state: SearchState
    live: bool
    corpus: Corpus
    comparison: Comparison | None
    recommendation: Recommendation

    @classmethod
    def of(cls, folder: Folder, state: SearchState, live: bool) -> "Findings":
        corpus = open_corpus(folder, state.record.corpus.fingerprint)
        comparison = compare(folder, state, corpus)
        return cls(state, live, corpus, comparison, recommend(state, live, comparison))
