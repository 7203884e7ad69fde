"""Train configurations of studies/short.yaml to the end, on three seeds, and add their curves to a table.

    python benchmarks/record_curves.py CORPUS [--configurations N] [--seeds N...] [--table CSV]

The configurations are the search's first proposals, which spread evenly over the space. A run that the table already
has is not trained again, so the command resumes.
"""

import argparse
import csv
import time
from collections.abc import Iterator
from pathlib import Path

import curves

from qa.config.schema import TrainConfig
from qa.config.settings import Settings
from qa.data.corpus import Corpus
from qa.scoring import metrics
from qa.scoring.predictions import cross_fit
from qa.system.device import dedicate_process, default_device
from qa.training.trainer import Trainer
from tuner.history.corpus import question_sets
from tuner.history.events import Created
from tuner.plans.proposals import propose
from tuner.spec.search_spec import SearchSpec


def configurations(spec: SearchSpec, count: int) -> Iterator[Settings]:
    state = curves.new_search(spec, {})
    for number in range(count):
        point, config, _ = propose(state)
        state.apply(Created(trial=number, point=point, config=config, target=spec.budget))
        yield point


def train(spec: SearchSpec, config: TrainConfig, corpus: Corpus) -> Iterator[dict[str, object]]:
    """A row for each stop, scored on the questions that a search would use there."""
    trainer, trained = Trainer(config, corpus, default_device()), 0.0
    questions = question_sets(corpus, spec.options)
    for stop in spec.rungs:
        rows, began = questions[spec.questions_at(stop)], time.process_time()
        trainer.train_until(stop)
        paused = time.process_time()
        found = trainer.predict(corpus.dev, rows)
        fitted, trained = cross_fit(found, corpus.dev.passage_of[rows], abstains=True), trained + paused - began
        scores = found.dev_metrics(abstains=True) | fitted.metrics
        yield {
            "examples": stop,
            "train_seconds": round(trained, 1),
            "eval_seconds": round(time.process_time() - paused, 1),
            "flops": int(trainer.family.cost()[metrics.FLOPS]),
            "questions": len(rows),
            "floor": round(metrics.abstain_floor(found.gold), 2),
            **{column: round(scores[name], 4) for column, name in curves.SCORES.items()},
            "gains": " ".join(f"{gain:.2f}" for gain in fitted.gains),
        }


def add(table: Path, spec: SearchSpec, corpus: Corpus, own: Settings, seed: int) -> None:
    if table.exists() and any((run.point, run.seed) == (own, seed) for run in curves.read(table)):
        return
    settings = {name: own[name] for name in spec.varied} | {"seed": seed}
    rows = [settings | row for row in train(spec, spec.config(own | {"seed": seed}), corpus)]
    with table.open("a", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        if not file.tell():
            writer.writeheader()
        writer.writerows(rows)
    print(rows[-1], flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--configurations", type=int, default=12)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--table", type=Path, default=curves.TABLE)
    options = parser.parse_args()
    dedicate_process(1)
    corpus, spec = Corpus(options.corpus), curves.recorded_search()
    for own in configurations(spec, options.configurations):
        for seed in options.seeds:
            add(options.table, spec, corpus, own, seed)


if __name__ == "__main__":
    main()
