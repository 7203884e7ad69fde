"""How much work a search is, how far it has come, and roughly how long it still needs."""

import statistics
from collections.abc import Mapping
from typing import NamedTuple

from tuner.jobs import Progress
from tuner.plans import asha
from tuner.record import QuestionSet
from tuner.spec import SearchSpec
from tuner.state import SearchState, Trial

EVALUATION_COST = 0.35  # of scoring a question, in training examples


def work(spec: SearchSpec, questions: Mapping[str, QuestionSet], examples: int) -> float:
    """Training and evaluation up to a point, in training examples."""
    scored = sum(questions[spec.questions_at(stop)].count for stop in spec.stops if stop <= examples)
    return examples + EVALUATION_COST * scored


class Leg(NamedTuple):
    """A stretch of training, and how many trials are to go through it."""

    trials: int
    work: float


def sampled_legs(spec: SearchSpec, questions: Mapping[str, QuestionSet]) -> list[Leg]:
    """From each rung to the next, for the trials that ASHA ranks."""
    reached = [0, *(work(spec, questions, rung) for rung in spec.rungs)]
    return [Leg(count, reached[level + 1] - reached[level]) for level, count in enumerate(asha.expected_counts(spec))]


def seconds_for(legs: list[Leg], examples_per_s: float, slots: int) -> float:
    """Slots stand idle at the end, while the last trials run."""
    count, last = next((leg for leg in reversed(legs) if leg.trials), (0, 0.0))
    return (sum(leg.trials * leg.work for leg in legs) + -count % slots * last) / slots / examples_per_s


def _legs_ahead(state: SearchState) -> list[Leg]:
    spec, questions = state.spec, state.record.questions
    whole = work(spec, questions, spec.budget)
    asked = state.confirmation
    repeats = Leg(sum(asked.seeds - len(state.repeats[each]) for each in asked.contenders) if asked else 0, whole)
    if state.confirming:
        return [repeats]
    if spec.options.plan == "grid":
        return [Leg(spec.total_trials - len(state.trials), whole), repeats]
    legs = [Leg(max(0, len(spec.references) - len(state.trials)), whole)]
    for rung, leg in zip(spec.rungs, sampled_legs(spec, questions), strict=True):
        given = sum(trial.reference is None and trial.target >= rung for trial in state.trials)
        legs.append(Leg(max(0, leg.trials - given), leg.work))
    audits = spec.options.audit - sum(bool(trial.audited_from) for trial in state.trials)
    return [*legs, Leg(max(0, audits), whole), repeats]


def _done(state: SearchState, trial: Trial, examples: int) -> float:
    evaluated = trial.latest.stop if trial.latest else 0
    return work(state.spec, state.record.questions, evaluated) + max(0, examples - evaluated)


def seconds_to_finish(state: SearchState, trial: Trial | None) -> float | None:
    """For this trial, or a new one, to reach the whole budget. None until any speed is known."""
    speeds = [each.examples_per_s for each in ([trial] if trial else state.all_trials) if each.examples_per_s]
    left = work(state.spec, state.record.questions, state.spec.budget)
    left -= _done(state, trial, trial.examples) if trial else 0
    return left / statistics.harmonic_mean(speeds) if speeds else None


def estimate(state: SearchState, running: Mapping[int, Progress], slots: int) -> tuple[float, float | None]:
    """The share done, and the seconds left once any speed is known."""
    trials = [trial for trial in state.all_trials if trial.source is not None or not state.confirming]
    done = {each.id: _done(state, each, running.get(each.id, each).examples) for each in trials}
    speeds = {trial.id: trial.examples_per_s for trial in state.all_trials if trial.examples_per_s}
    speeds |= {number: each.examples_per_s for number, each in running.items() if each.examples_per_s}
    open_work = {
        trial.id: work(state.spec, state.record.questions, trial.target) - done[trial.id]
        for trial in trials
        if trial.unfinished
    }
    ahead, past = _legs_ahead(state), sum(done.values())
    share = past / max(1, past + sum(leg.trials * leg.work for leg in ahead) + sum(open_work.values()))
    if not speeds:
        return share, None
    typical = statistics.harmonic_mean(list(speeds.values()))
    open_seconds = [left / speeds.get(number, typical) for number, left in open_work.items()]
    return share, max([sum(open_seconds) / slots + seconds_for(ahead, typical, slots), *open_seconds])
