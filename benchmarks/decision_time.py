"""How long does the plan take to decide, once a search has 1,000 trials? The scores are made up.

python benchmarks/decision_time.py
"""

import random
import statistics
import time

import curves

from qa import metrics
from qa.cross_fitting import GROUPS
from tuner import plans
from tuner.history.events import Evaluated
from tuner.history.record import QuestionSet

TRIALS, TIMED = 1000, 20
WIDER = {"space.optimizer.lr": {"float": [1e-4, 1e-1], "log": True}, "optimizer.lr": None, "rungs": 3}


def seconds_to_decide(objective: str) -> list[float]:
    """The default search with the learning rate added. Its last trials are Optuna's, and those decisions are timed."""
    spec = curves.default_search(
        WIDER | {"objective": objective, "trials": TRIALS + TIMED, "random_trials": TRIALS - 5}
    )
    state = curves.new_search(spec, dict.fromkeys(("sample", "selection"), QuestionSet(count=1000, floor=50)))
    rng, seconds = random.Random(0), []
    while len(state.trials) < TRIALS + TIMED:
        began = time.process_time()
        state.apply(step := plans.next_step(state))
        seconds += [time.process_time() - began] * (len(state.trials) > TRIALS)
        trial, f1 = state.trials[step.trial], rng.uniform(50, 60)
        measured = {metrics.FITTED_F1: f1, metrics.FLOPS: trial.config.model.width, metrics.TRAIN_SPEED: 1}
        for stop in (stop for stop in state.stops_of(trial) if stop not in trial.results):
            where = {"trial": trial.id, "stop": stop, "examples": stop, "questions": spec.questions_at(stop)}
            state.apply(Evaluated(**where, metrics=measured, gains=[f1 - 50] * GROUPS, threshold=0, accumulation=1))
    return seconds


if __name__ == "__main__":
    for objective in ("quality", "tradeoff"):
        seconds = seconds_to_decide(objective)
        print(f"{objective}: median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s of CPU time")
