"""Which of two results is better, at one budget and on the same questions.

Always abstaining scores about 50 F1 and beats young models that are learning. So F1 counts only once it is clearly
above that floor; below, dev NLL decides. NLLs of different tokenisers do not compare, so among those span F1 does.
"""

import math
import statistics
from bisect import bisect_right
from collections.abc import Hashable, Iterable

from qa.scoring import metrics
from tuner.evidence.intervals import over_groups
from tuner.history.events import Criterion, Evaluated
from tuner.history.state import SearchState
from tuner.history.trial import Trial

ABSTAINER_RATE = 98.0
SHORT_EPOCHS = 3


def epochs(state: SearchState, examples: int) -> float:
    train = state.record.corpus.splits.get("train")
    return examples / train.questions if train else 0.0


def tunes_by_loss(state: SearchState, examples: int) -> bool:
    """In a short run, luck moves F1 about as much as a rate that is three times off, and NLL far less.

    A long run may overfit, and its NLL then rises while its F1 still improves. So that is tuned by F1.
    """
    return epochs(state, examples) < SHORT_EPOCHS


def clears_floor(state: SearchState, result: Evaluated, by: float = 0.0) -> bool:
    """A stored model has a no-answer threshold, so it is judged with one. The test is paired, by question."""
    gain = result.metrics[metrics.FITTED_F1] - state.record.questions[result.questions].floor - by
    return gain > 1e-6 + over_groups(result.gains)


def only_abstains(result: Evaluated) -> bool:
    """At an early rung, the best threshold for nearly every model is to abstain, so only its own replies count."""
    rate = metrics.FITTED_ABSTAIN_RATE if result.questions == "selection" else metrics.ABSTAIN_RATE
    return result.metrics[rate] >= ABSTAINER_RATE


def quality(state: SearchState, result: Evaluated) -> tuple[float, float]:
    """Smaller is better."""
    f1 = result.metrics[metrics.FITTED_F1] if clears_floor(state, result) else 0
    if len(tokenisers := _tokenisers(state)) > 1:
        return -f1, 100 - result.metrics.get(metrics.SPAN_F1, 0)
    is_foreign = state.all_trials[result.trial].config.model.tokeniser not in tokenisers  # a reference
    return -f1, math.inf if is_foreign else result.metrics.get(metrics.NLL, math.inf)


def _tokenisers(state: SearchState) -> set[str]:
    """References run first, and stand in for the searched trials until one of those has begun."""
    return state.tokenisers or {trial.config.model.tokeniser for trial in state.trials}


def share_tokeniser(trials: Iterable[Trial]) -> bool:
    """Whether their NLLs compare."""
    return len({trial.config.model.tokeniser for trial in trials}) < 2


def criterion(state: SearchState, trials: Iterable[Trial], rung: int) -> Criterion:
    trials = list(trials)
    if any(clears_floor(state, trial.results[rung]) for trial in trials):
        return "f1"
    return "span_f1" if len(_tokenisers(state)) > 1 else "nll" if share_tokeniser(trials) else "f1"


def by_quality(state: SearchState, trials: Iterable[Trial], rung: int) -> list[Trial]:
    return sorted(trials, key=lambda trial: (quality(state, trial.results[rung]), trial.id))


def pareto_layers(state: SearchState, trials: Iterable[Trial], rung: int) -> list[list[Trial]]:
    """The quality/cost front, then the front of the rest, and so on; each best first."""
    scored = sorted((quality(state, trial.results[rung]), state.cost(trial), trial.id, trial) for trial in trials)
    layers: list[list[Trial]] = []
    cheapest: list[float] = []  # of each layer so far; it rises from layer to layer
    previous, depth = None, 0
    for score, cost, _, trial in scored:
        if (score, cost) != previous:  # equals do not beat each other
            previous, depth = (score, cost), bisect_right(cheapest, cost)
        if depth == len(layers):
            layers.append([])
            cheapest.append(cost)
        layers[depth].append(trial)
        cheapest[depth] = cost
    return layers


def for_promotion(state: SearchState, trials: Iterable[Trial], rung: int) -> list[Trial]:
    """A trade-off search goes by Pareto rank, or it would discard the small models that it is about."""
    if not state.spec.objective.tradeoff:
        return by_quality(state, trials, rung)
    return [trial for layer in pareto_layers(state, trials, rung) for trial in layer]


def standing(state: SearchState, rung: int) -> list[Trial]:
    """The trials with a result at this rung, but for those that diverged later."""
    return [trial for trial in state.reached[rung] if trial.failure != "diverged"]


def furthest_first(state: SearchState) -> list[Trial]:
    """The leaderboard. Scores are compared only among trials that got equally far."""
    return sorted(
        state.trials,
        key=lambda trial: (
            (-trial.latest.stop, quality(state, trial.latest)) if trial.latest else (0, (0, 0)),
            trial.id,
        ),
    )


def groups(state: SearchState, rung: int | None = None) -> list[list[Trial]]:
    """The trials that reached a rung, or else the budget. Those that differ in their seed alone are together."""
    found: dict[Hashable, list[Trial]] = {}
    for trial in sorted(standing(state, rung or state.spec.budget), key=lambda trial: trial.id):
        found.setdefault(trial.configuration, []).append(trial)
    return list(found.values())


def mean_result(trials: list[Trial], rung: int) -> Evaluated:
    results = [trial.results[rung] for trial in trials]
    shared = [name for name in results[0].metrics if all(name in each.metrics for each in results)]
    means = {name: statistics.fmean(each.metrics[name] for each in results) for name in shared}
    gains = [statistics.fmean(values) for values in zip(*(each.gains for each in results), strict=False)]
    return results[0].model_copy(update={"metrics": means, "gains": gains})


def best_evaluation(state: SearchState, trial: Trial) -> Evaluated | None:
    """Since it last passed an earlier budget, whose checkpoints it left behind."""
    since = state.spec.budget_before(trial.target)
    results = [result for result in trial.results.values() if result.questions == "selection" and result.stop > since]
    return min(results, key=lambda result: quality(state, result), default=None)


def front_rung(state: SearchState) -> int:
    """Where the front is drawn: the highest rung that three trials have reached, or else the fullest."""
    return max(state.spec.rungs, key=lambda rung: (min(3, len(standing(state, rung))), rung))
