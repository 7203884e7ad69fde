"""How far a search has come, and roughly how long it still needs."""

import statistics
from collections.abc import Mapping

from tuner.jobs import Progress
from tuner.plans import asha
from tuner.state import SearchState, Trial

_EVALUATION_COST = 0.3  # of scoring a question, in training examples


def _work(state: SearchState, examples: int) -> float:
    """Training and evaluation up to a point, in training examples."""
    spec, questions = state.spec, state.record.questions
    scored = sum(questions[spec.questions_at(stop)].count for stop in spec.stops if stop <= examples)
    return examples + _EVALUATION_COST * scored


def _planned(state: SearchState) -> list[tuple[int, float]]:
    """For each stretch of the plan: how many trials have yet to be given it, and its work."""
    spec = state.spec
    if spec.options.plan == "grid":
        return [(spec.total_trials - len(state.trials), _work(state, spec.budget))]
    planned = [(max(0, len(spec.references) - len(state.trials)), _work(state, spec.budget))]
    for below, rung, count in zip([0, *spec.rungs], spec.rungs, asha.expected_counts(state), strict=False):
        given = sum(trial.reference is None and trial.target >= rung for trial in state.trials)
        planned.append((max(0, count - given), _work(state, rung) - _work(state, below)))
    return planned


def estimate(state: SearchState, running: Mapping[int, Progress], slots: int) -> tuple[float, float | None]:
    """The share done, and the seconds left once any speed is known."""

    def done(trial: Trial) -> float:
        evaluated = trial.latest.stop if trial.latest else 0
        examples = running[trial.id].examples if trial.id in running else trial.examples
        return _work(state, evaluated) + max(0, examples - evaluated)

    speeds = {trial.id: trial.examples_per_s for trial in state.trials if trial.examples_per_s}
    speeds |= {number: each.examples_per_s for number, each in running.items() if each.examples_per_s}
    open_work = {number: _work(state, trial.target) - done(trial) for number, trial in state.unfinished.items()}
    planned = _planned(state)
    future, past = sum(count * work for count, work in planned), sum(map(done, state.trials))
    share = past / max(1, past + future + sum(open_work.values()))
    if not speeds:
        return share, None
    typical = statistics.harmonic_mean(list(speeds.values()))
    open_seconds = [work / speeds.get(number, typical) for number, work in open_work.items()]
    # Near the end, slots stand idle while the last trials run.
    last_count, last_work = planned[-1]
    tail = last_work / typical * (1 - last_count / slots) if 0 < last_count < slots else 0
    return share, max([(sum(open_seconds) + future / typical) / slots + tail, *open_seconds])
