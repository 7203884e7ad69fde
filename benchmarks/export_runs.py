"""Write the runs of finished default searches as the table that worlds.py fits its truths to.

python benchmarks/export_runs.py DIR... > benchmarks/default_search.csv
"""

import csv
import statistics
import sys

from worlds import SCORES

from qa import metrics
from tuner.history.journal import Journal
from tuner.storage.folder import open_folder

SETTINGS = ("model.name", "model.width", "model.heads", "model.blocks", "model.layer_dropout", "batch_size", "seed")


def main() -> None:
    rows = [
        {name: trial.config.settings().get(name) for name in SETTINGS}
        | {"examples": stop, "questions": questions.count, "floor": round(questions.floor, 2)}
        | {column: round(result.metrics[name], 4) for column, name in SCORES.items()}
        | {"gain_sd": round(statistics.stdev(result.gains), 3), "flops": int(result.metrics[metrics.FLOPS])}
        | {"examples_per_s": round(result.metrics[metrics.CPU_SPEED], 1)}
        for state in (Journal(open_folder(place)).state for place in sys.argv[1:])
        for trial in state.all_trials
        for stop, result in trial.results.items()
        for questions in [state.record.questions[result.questions]]
    ]
    writer = csv.DictWriter(sys.stdout, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)


if __name__ == "__main__":
    main()
