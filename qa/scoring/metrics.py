"""Exact match and F1 as the official scripts compute them, and the names of everything that is measured."""

from collections import Counter
from collections.abc import Mapping, Sequence

from qa.scoring.languages import ENGLISH, answer_words
from qa.system.errors import UserError

F1 = "dev/f1"
EM = "dev/em"
AVNA = "dev/avna"
NLL = "dev/nll"
HAS_ANSWER_F1 = "dev/has_answer_f1"
NO_ANSWER_F1 = "dev/no_answer_f1"
ABSTAIN_RATE = "dev/abstain_rate"
SPAN_F1 = "dev/span_f1"
FITTED_F1 = "dev/fitted_f1"
FITTED_EM = "dev/fitted_em"
FITTED_ABSTAIN_RATE = "dev/fitted_abstain_rate"
TRAIN_LOSS = "train/loss"
TRAIN_SPEED = "speed/train_examples_per_s"
CPU_SPEED = "speed/train_examples_per_cpu_s"
EVAL_SPEED = "speed/eval_examples_per_s"
PARAMETERS = "cost/parameters"
FLOPS = "cost/flops_per_example"
LATENCY = "cost/latency_ms"
TRAIN_SECONDS = "cost/train_seconds"
PEAK_MEMORY = "cost/peak_memory_mb"


def match(prediction: str, answers: Sequence[str], language: str = ENGLISH) -> tuple[float, float]:
    """Exact match and F1 of one prediction, from 0 to 1, each against the gold answer that suits it best."""
    predicted, golds = answer_words(prediction, language), [answer_words(answer, language) for answer in answers]
    if language == ENGLISH:  # SQuAD's script drops an answer that has no word left, and MLQA's keeps it
        golds = [gold for gold in golds if gold]
    if not golds:
        return float(not predicted), float(not predicted)
    counts = Counter(predicted)
    f1 = max(2 * (counts & Counter(gold)).total() / max(1, len(predicted) + len(gold)) for gold in golds)
    return float(predicted in golds), f1


def official_scores(
    gold: Mapping[str, Sequence[str]], predictions: Mapping[str, str], language: str = ENGLISH
) -> dict[str, float]:
    """The official script's result, with its keys. An empty prediction means "no answer"."""
    if missing := [key for key in gold if key not in predictions]:
        raise UserError(f"{len(missing)} of {len(gold)} questions have no prediction, such as {missing[0]!r}.")
    groups: dict[str, list[tuple[float, float]]] = {"": [], "HasAns_": [], "NoAns_": []}
    for key, answers in gold.items():
        result = match(predictions[key], answers, language)
        groups[""].append(result)
        groups["HasAns_" if answers else "NoAns_"].append(result)
    scores: dict[str, float] = {}
    for prefix, results in groups.items():
        if results:
            scores[f"{prefix}exact"] = 100 * sum(exact for exact, _ in results) / len(results)
            scores[f"{prefix}f1"] = 100 * sum(f1 for _, f1 in results) / len(results)
            scores[f"{prefix}total"] = len(results)
    return scores


def abstain_floor(answers: Sequence[Sequence[str]], language: str = ENGLISH) -> float:
    """The EM and F1 of never answering."""
    return 100 * sum(match("", gold, language)[1] for gold in answers) / len(answers)
