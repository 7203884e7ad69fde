"""Train configurations of curves.yaml to the end, and add their curves to curves.csv.

    python benchmarks/record_curves.py CORPUS [--seed N] [--configurations N] [--table CSV] [--backwards]

The configurations are the first that the search proposes when it has no results, which spread evenly over the space.
A run that the table already has is not trained again.
"""

import argparse
import csv
import time
from collections.abc import Iterator
from pathlib import Path

import curves

from qa import metrics
from qa.config import TrainConfig
from qa.data.corpus import Corpus
from qa.device import dedicate_process, default_device
from qa.models.factory import model_cost
from qa.settings import Settings
from qa.training.trainer import Trainer
from tuner.history.corpus import question_sets
from tuner.history.events import Created
from tuner.history.state import SearchState
from tuner.plans.proposals import propose

FRACTIONS = (27, 16, 9, 4, 3, 1)  # of the budget: the rungs of eta 3 and of eta 4


def proposals(count: int) -> Iterator[Settings]:
    state = SearchState(curves.record({}, {}))
    for number in range(count):
        point, config, _ = propose(state)
        state.apply(Created(trial=number, point=point, config=config, target=state.spec.budget))
        yield point


def train(config: TrainConfig, corpus: Corpus) -> Iterator[dict[str, object]]:
    """A row for each stop. Like a search, it scores the last on the selection questions and the rest on the sample."""
    trainer, trained = Trainer(config, corpus, default_device()), 0.0
    questions = question_sets(corpus, curves.record({}, {}).spec.options)
    for fraction in FRACTIONS:
        rows = questions["selection" if fraction == 1 else "sample"]
        began = time.process_time()
        trainer.train_until(trainer.budget // fraction)
        paused = time.process_time()
        found = trainer.predict(corpus.dev, rows)
        scores, trained = found.dev_metrics(abstains=True), trained + paused - began
        yield {
            "examples": trainer.budget // fraction,
            "train_seconds": round(trained, 1),
            "eval_seconds": round(time.process_time() - paused, 1),
            "flops": int(model_cost(config.model, corpus.vocabulary.inputs)[metrics.FLOPS]),
            "questions": len(rows),
            "floor": round(metrics.abstain_floor(found.gold), 2),
            "f1": round(scores[metrics.F1], 2),
            "fitted_f1": round(found.scores(found.fit_threshold())["f1"], 2),
            "span_f1": round(scores[metrics.SPAN_F1], 2),
            "nll": round(scores[metrics.NLL], 4),
        }


def add(table: Path, corpus: Corpus, point: Settings, seed: int) -> None:
    if table.exists() and any((run.point, run.seed) == (point, seed) for run in curves.read(table)):
        return
    own = point | {"seed": seed}
    rows = [own | row for row in train(curves.record({}, {}).spec.config(own), corpus)]
    with table.open("a", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        if not file.tell():
            writer.writeheader()
        writer.writerows(rows)
    print(rows[-1], flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--configurations", type=int, default=24)
    parser.add_argument("--table", type=Path, default=curves.TABLE)
    parser.add_argument("--backwards", action="store_true", help="for a second process on the same table")
    options = parser.parse_args()
    dedicate_process(1)
    corpus = Corpus(options.corpus)
    for point in list(proposals(options.configurations))[:: -1 if options.backwards else 1]:
        add(options.table, corpus, point, options.seed)


if __name__ == "__main__":
    main()
