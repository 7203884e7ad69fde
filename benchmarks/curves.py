"""The recorded learning curves of curves.csv, and the search that they belong to."""

import csv
from dataclasses import dataclass, field
from pathlib import Path

from qa import metrics
from qa.data.summary import CorpusInfo
from qa.settings import Settings, parse_yaml
from tuner.commands.request import load_spec, open_space
from tuner.history.events import Evaluated
from tuner.history.record import QuestionSet, SearchRecord

TABLE = Path(__file__).with_name("curves.csv")


@dataclass(eq=False)
class Run:
    point: Settings
    seed: int
    rows: dict[int, dict[str, float]] = field(default_factory=dict)  # by examples

    @property
    def budget(self) -> int:
        return max(self.rows)

    @property
    def final(self) -> dict[str, float]:
        return self.rows[self.budget]

    @property
    def flops(self) -> float:
        return self.final["flops"]

    def result(self, trial: int, stop: int) -> Evaluated:
        """What a worker would have reported."""
        row = self.rows[stop]
        measured = {metrics.F1: row["f1"], metrics.NLL: row["nll"], metrics.FLOPS: row["flops"]}
        return Evaluated(
            trial=trial,
            stop=stop,
            examples=stop,
            questions="selection" if stop == self.budget else "sample",
            metrics=measured | {metrics.SPAN_F1: row["span_f1"], metrics.TRAIN_SPEED: stop / row["train_seconds"]},
            threshold=0,
            accumulation=1,
        )


def read(table: Path) -> list[Run]:
    """The columns before `seed` are the searched settings; those after it are measurements."""
    runs: dict[str, Run] = {}
    with table.open(newline="") as file:
        for row in csv.DictReader(file):
            names = list(row)
            point = {name: parse_yaml(row.pop(name), table) for name in names[: names.index("seed")]}
            seed = int(row.pop("seed"))
            run = runs.setdefault(f"{point}{seed}", Run(point, seed))
            run.rows[int(row["examples"])] = {name: float(value) for name, value in row.items()}
    return list(runs.values())


def questions(run: Run) -> dict[str, QuestionSet]:
    rows = {"sample": run.rows[min(run.rows)], "selection": run.final}
    return {name: QuestionSet(count=int(row["questions"]), floor=row["floor"]) for name, row in rows.items()}


def record(overrides: Settings, question_sets: dict[str, QuestionSet]) -> SearchRecord:
    """The search of curves.yaml. Its curves have one seed and no cross-fitted score, which suits rule 1."""
    spec, corpus = load_spec(open_space(TABLE.with_suffix(".yaml")), "cpu", overrides), CorpusInfo.model_construct()
    return SearchRecord(rule_version=1, id="0", created=0, spec=spec, corpus=corpus, questions=question_sets)
