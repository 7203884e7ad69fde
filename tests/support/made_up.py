"""Search folders whose plans are real and whose training is made up, for the tests of the views."""

import heapq
import math
import random

import numpy as np
import pyarrow as pa

from qa.scoring import metrics
from tests.support import inline
from tests.support.searches import evaluated
from tuner import plans
from tuner.history.events import AttemptEnded, AttemptStarted, Ended, Started
from tuner.history.journal import Journal

SIZES = {
    "objective": "tradeoff",
    "preset": "qanet_fast",
    "budget": 12_288,
    "rungs": 2,
    "eta": 4,
    "trials": 14,
    "random_trials": 8,
    "finishers": 9,
    "race": 4,
    "references": {"bidaf": "bidaf_fast"},
    "space": {
        "model.width": [8, 16, 32, 64],
        "model.heads": [1, 2, 4],
        "model.blocks": {"int": [1, 3]},
        "model.layer_dropout": [0.0, 0.1],
        "batch_size": [16, 32],
    },
}
KINDS = ["running", "finished", "confirmed", "failed", "grid"]  # of the fixture `searches`
ODD = "<a href='x'>*a*</a> [b](c) `d` %{x} </script>"
GRID = {"plan": "grid", "budget": 900, "seeds": 2, "space": {"model.heads": [1, 4], "model.blocks": [1, 2]}}
TUNED = GRID | {"preset": "bidaf_cropped", "tune": None, "space": {"optimizer.schedule": ["constant", "late_decay"]}}


def by_size(trial, rng):
    """The final F1, and the FLOPs."""
    model = trial.config.model
    if trial.reference:
        return 70 + rng.gauss(0, 0.5), 9e7
    return 57 + 1.5 * math.log2(model.width) + rng.gauss(0, 0.5), 2e4 * model.width**2 * (model.blocks + 1)


def all_alike(trial, rng):
    return 70 + rng.gauss(0, 0.05), 1e6 * trial.config.model.blocks


def by_rate(trial, rng):
    return 70 - math.log(trial.config.optimizer.lr / 0.01, 3) ** 2 + rng.gauss(0, 0.1), 1e6


def search(path, corpus, document=SIZES, truth=by_size, events=math.inf, slots=2, stored=True):
    """It ends as finished, unless it is cut off after so many events. Without `stored`, no event is written."""
    journal = Journal(inline.create(path, corpus, document))
    state, rng, clock, count = journal.state, random.Random(0), journal.state.record.created, 0

    def record(event):
        nonlocal count
        count += 1
        (journal.append if stored else state.apply)(event.model_copy(update={"time": clock}))

    record(Started(options=state.spec.options, hardware=f"1 node, {slots} cores"))
    running = []
    while count < events:
        while len(running) < slots and (step := plans.next_step(state, lambda trial: True)):
            record(step)
            trial = state.all_trials[step.trial]
            place = {"device": "CPU", "place": "a/cpu", "gpus": 0, "cpus": 1}
            record(AttemptStarted(trial=trial.id, examples=trial.examples, **place))
            heapq.heappush(running, (clock + (trial.target - trial.examples) / rng.uniform(80, 160), trial.id))
        if not running:
            record(Ended(state="finished"))
            break
        clock, number = heapq.heappop(running)
        trial = state.all_trials[number]
        for stop in state.stops_of(trial):
            if stop not in trial.results:
                record(_result(state, trial, stop, *truth(trial, rng), rng))
        if trial.target == state.spec.budget:
            _store_answers(journal.folder, trial, corpus.dev)
        record(AttemptEnded(trial=number))
        clock += 2
    return journal.folder, state


def _result(state, trial, stop, f1, flops, rng):
    def loss(examples):
        return 9 - f1 / 10 + 3 * math.exp(-6 * examples / state.spec.budget)

    f1 -= 10 * (stop < state.spec.budget)
    scores = {metrics.FITTED_F1: f1, metrics.FITTED_EM: f1 - 2, metrics.F1: f1 - 3, metrics.EM: f1 - 5}
    scores |= {metrics.SPAN_F1: f1 - 4, metrics.NLL: loss(stop), metrics.TRAIN_LOSS: loss(stop)}
    scores |= {metrics.FITTED_ABSTAIN_RATE: rng.uniform(55, 75), metrics.ABSTAIN_RATE: 40.0}
    costs = {metrics.FLOPS: flops, metrics.PARAMETERS: flops / 400, metrics.CPU_SPEED: 2e6 / flops**0.55}
    costs[metrics.TRAIN_SPEED] = rng.uniform(0.3, 1) * costs[metrics.CPU_SPEED]
    apart = max(1, state.spec.budget // 100)
    losses = {seen: loss(seen) + rng.gauss(0, 0.02) for seen in range(trial.examples + apart, stop, apart)}
    return evaluated(state, trial.id, stop, scores | costs).model_copy(update={"losses": losses, "examples": stop + 16})


def _store_answers(folder, trial, dev):
    spans, margins = [next(iter(gold), "it") for gold in dev.answers], np.sin(np.arange(len(dev)) + trial.id)
    table = pa.table({"id": dev.ids, "span": spans, "margin": margins, "nll": abs(margins)})
    folder.write_table(f"predictions/{trial.id:05}.parquet", table)
