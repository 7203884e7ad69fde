"""On our own curves: how good is the model that a search recommends, on the seeds that it did not see?

Each repeat deals every configuration's seeds in a new order. A search sees the first, and our race the second. The
references are left out, since BiDAF would win every search. The others get the compute that ours spent.
"""

import statistics
from collections import Counter
from contextlib import suppress

import curves
import numpy as np
import own_plan
import peers
from curves import Run
from tables import Ledger, Over, Table, placed

from tuner.evidence.decision import decide
from tuner.evidence.intervals import around
from tuner.history.events import Created, Evaluated
from tuner.history.record import QuestionSet
from tuner.history.trial import Trial
from tuner.spec.search_spec import SearchSpec

Seeds = list[Run]  # of one configuration
PEERS = {
    "random": (peers.random_search, "fitted_f1"),
    "ray_asha": (peers.ray_asha, "fitted_f1"),
    "ray_asha_nll": (peers.ray_asha, "nll"),
}


def _table(dealt: list[Seeds], rungs: list[int], score: str) -> Table:
    """Compute is the recorded CPU seconds of training, and of scoring at each rung so far."""

    def column(name: str) -> np.ndarray:
        return np.array([[seeds[0].rows[rung][name] for rung in rungs] for seeds in dealt])

    settings = {name: np.array([seeds[0].point[name] for seeds in dealt]) for name in dealt[0][0].point}
    compute = column("train_seconds") + column("eval_seconds").cumsum(1)
    return Table(*placed(settings), column(score) * (1 if score == "nll" else -1), compute)


def _unseen(seeds: Seeds, seen: int) -> float:
    return statistics.fmean(run.final["fitted_f1"] for run in seeds[seen:])


def _ours(dealt: list[Seeds], spec: SearchSpec, seed: int) -> tuple[float, float]:
    """The recommended model's score, and the compute spent."""
    ledger = Ledger(_table(dealt, spec.rungs, "fitted_f1"), seed, np.inf, None)
    rows, seen = {}, Counter()

    def become(step: Created) -> Created:
        if step.source is not None:
            return step
        position = [spec.space[name].position(step.point[name]) for name in ledger.table.levels]
        rows[step.trial] = ledger.nearest(np.array(position))
        point = dealt[rows[step.trial]][0].point
        return step.model_copy(update={"point": point, "config": spec.config(point | {"seed": step.config.seed})})

    def run(trial: Trial, stop: int) -> Evaluated:
        if trial.source is None:
            ledger.train(rows[trial.id], spec.rungs.index(stop))
            return dealt[rows[trial.id]][0].result(trial.id, stop)
        seeds = dealt[rows[trial.source]]
        seen[trial.source] = min(seen[trial.source] + 1, len(seeds) - 2)  # one seed is always kept back
        ledger.spend(seeds[seen[trial.source]].final["train_seconds"] + seeds[seen[trial.source]].final["eval_seconds"])
        return seeds[seen[trial.source]].result(trial.id, stop)

    first = dealt[0][0]
    questions = {
        spec.questions_at(rung): QuestionSet(count=int(first.rows[rung]["questions"]), floor=first.rows[rung]["floor"])
        for rung in spec.rungs
    }
    state = curves.new_search(spec.replaced(shared=spec.shared | {"seed": seed}), questions)
    own_plan.play(state, become, run)
    choice = decide(state).trial.id
    return _unseen(dealt[rows[choice]], 1 + seen[choice]), ledger.spent


def _peer(dealt: list[Seeds], spec: SearchSpec, name: str, seed: int, compute: float) -> float:
    """It recommends its best finished run."""
    method, score = PEERS[name]
    ledger = Ledger(_table(dealt, spec.rungs, score), seed, compute, None)
    with suppress(Over):
        method(ledger)
    return _unseen(dealt[min(ledger.finished, key=lambda row: ledger.table.losses[row, -1])], 1)


def judge(runs: list[Run], repeats: int) -> dict:
    by_point: dict[str, Seeds] = {}
    for run in runs:
        by_point.setdefault(str(run.point), []).append(run)
    configurations = [seeds for seeds in by_point.values() if len(seeds) >= 3]
    spec = curves.recorded_search()
    trials = spec.options.trials - len(spec.references)
    if len(configurations) < trials:
        raise SystemExit(f"The table needs {trials} configurations on three seeds, and has {len(configurations)}.")
    spec = spec.replaced(references={}, options=spec.options.model_copy(update={"trials": trials}))
    scores: dict[str, list[float]] = {name: [] for name in ["ours", *PEERS]}
    spent = []
    for seed in range(repeats):
        rng = np.random.default_rng(seed)
        dealt = [[seeds[place] for place in rng.permutation(len(seeds))] for seeds in configurations]
        score, compute = _ours(dealt, spec, seed)
        scores["ours"].append(score)
        spent.append(compute)
        for name in PEERS:
            scores[name].append(_peer(dealt, spec, name, seed, compute))

    def mean(values: np.ndarray) -> list[float]:
        return [round(each, 3) for each in around(values.mean(), values.std() / max(1, repeats - 1) ** 0.5, repeats)]

    means = {name: mean(np.array(own)) for name, own in scores.items()}
    return {
        "f1_on_unseen_seeds": {name: each[0] for name, each in means.items()},
        "interval": {name: each[1:] for name, each in means.items()},
        "our_lead": {name: mean(np.subtract(scores["ours"], scores[name])) for name in PEERS},
        "best_configuration": round(max(_unseen(seeds, 0) for seeds in configurations), 3),
        "configurations": len(configurations),
        "cpu_seconds": round(statistics.fmean(spent)),
    }
