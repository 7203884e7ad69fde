"""The recorded learning curves of the short search, which is studies/short.yaml."""

import csv
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qa.config.settings import Settings, parse_yaml
from qa.data.corpus import CorpusInfo
from qa.scoring import metrics
from tuner.commands.request import SearchRequest
from tuner.history.events import Evaluated
from tuner.history.record import QuestionSet, SearchRecord
from tuner.history.state import SearchState
from tuner.spec.search_spec import SearchSpec

TABLE = Path(__file__).with_name("short_curves.csv")
SCORES = {"f1": metrics.F1, "fitted_f1": metrics.FITTED_F1, "span_f1": metrics.SPAN_F1, "nll": metrics.NLL}
UNRECORDED = {metrics.ABSTAIN_RATE: 0.0, metrics.FITTED_ABSTAIN_RATE: 0.0}  # so no run is taken to always abstain


@dataclass(eq=False)
class Run:
    point: Settings
    seed: int
    rows: dict[int, dict[str, Any]] = field(default_factory=dict)  # by examples

    @property
    def budget(self) -> int:
        return max(self.rows)

    @property
    def final(self) -> dict[str, Any]:
        return self.rows[self.budget]

    def result(self, trial: int, stop: int) -> Evaluated:
        """What a worker would have reported."""
        row = self.rows[stop]
        costs = {metrics.FLOPS: row["flops"], metrics.TRAIN_SPEED: stop / row["train_seconds"]}
        return Evaluated(
            trial=trial,
            stop=stop,
            examples=stop,
            questions="selection" if stop == self.budget else "sample",
            metrics={name: row[column] for column, name in SCORES.items()} | costs | UNRECORDED,
            gains=row["gains"],
            threshold=0,
            accumulation=1,
        )


def read(table: Path) -> list[Run]:
    """The columns before `seed` are settings, empty where they do not apply; those after it are measurements."""
    runs: dict[str, Run] = {}
    with table.open(newline="") as file:
        for row in csv.DictReader(file):
            names = list(row)
            point = {name: parse_yaml(text, table) for name in names[: names.index("seed")] if (text := row.pop(name))}
            seed, gains = int(row.pop("seed")), [float(gain) for gain in row.pop("gains").split()]
            run = runs.setdefault(f"{point}{seed}", Run(point, seed))
            run.rows[int(row["examples"])] = {name: float(value) for name, value in row.items()} | {"gains": gains}
    return list(runs.values())


def short_search(overrides: Settings) -> SearchSpec:
    return SearchRequest(Path(__file__).with_name("studies") / "short.yaml", "cpu", None, None, overrides).spec_for([])


def recorded_search() -> SearchSpec:
    """The short search as the curves were recorded for it: all at one learning rate, which needs fewer trials."""
    return short_search({"optimizer.lr": 0.008, "trials": 13, "finishers": 9})


def new_search(spec: SearchSpec, questions: dict[str, QuestionSet]) -> SearchState:
    """A search that has no folder, and that nothing has happened to yet."""
    corpus = CorpusInfo.model_construct(splits={})
    return SearchState(SearchRecord(id="0", created=0, spec=spec, corpus=corpus, questions=questions))
