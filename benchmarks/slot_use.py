"""How much of a finished search's slot time went into training and evaluating, read from its journal.

    python benchmarks/slot_use.py DIR [--slots 2]

Slot time counts from the search's start, wherever a job was runnable: decided on and not finished. The plan decides
whenever a slot is free, so a slot that it leaves empty had nothing to run.
"""

import argparse
import json

from qa import metrics
from tuner.history.events import AttemptStarted, Evaluated, Started
from tuner.history.record import SearchRecord
from tuner.history.seals import event_of
from tuner.history.state import SearchState
from tuner.storage.folder import open_folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--slots", type=int, default=2)
    arguments = parser.parse_args()
    folder = open_folder(arguments.folder)
    state = SearchState(SearchRecord.read(folder))
    offered = evaluating = 0.0
    began: dict[int, AttemptStarted] = {}
    training: dict[tuple[int, float], float] = {}  # by attempt; a speed covers the attempt so far
    for name in sorted(folder.list("journal")):
        event = event_of((folder.read(f"journal/{name}") or b"").decode())
        if not isinstance(event, Started):
            runnable = len(state.unfinished) if state.trials else arguments.slots
            offered += min(arguments.slots, runnable) * (event.time - state.updated)
        if isinstance(event, AttemptStarted):
            began[event.trial] = event
        if isinstance(event, Evaluated):
            attempt = began[event.trial]
            training[event.trial, attempt.time] = (event.examples - attempt.examples) / event.metrics[
                metrics.TRAIN_SPEED
            ]
            evaluating += state.record.questions[event.questions].count / event.metrics[metrics.EVAL_SPEED]
        state.apply(event)
    seconds = {"slot_s": offered, "training_s": sum(training.values()), "evaluating_s": evaluating}
    print(json.dumps(seconds | {"share": (seconds["training_s"] + evaluating) / offered}))


if __name__ == "__main__":
    main()
