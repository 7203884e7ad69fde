"""How much work a search is, how far it has come, and roughly how long it still needs."""

import statistics
from collections.abc import Mapping
from typing import NamedTuple

from tuner import plans
from tuner.history.record import QuestionSet
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.scheduling.jobs import Progress
from tuner.spec.search_spec import SearchSpec

EVALUATION_COST = 0.35  # of scoring a question, in training examples


def work(spec: SearchSpec, questions: Mapping[str, QuestionSet], examples: int) -> float:
    """Training and evaluation up to a point, in training examples."""
    scored = sum(questions[spec.questions_at(stop)].count for stop in spec.stops if stop <= examples)
    return examples + EVALUATION_COST * scored


class Phase(NamedTuple):
    """A stretch of training, and how many trials are to go through it."""

    trials: int
    work: float


def ranked_phases(spec: SearchSpec, questions: Mapping[str, QuestionSet]) -> list[Phase]:
    """From each rung to the next, for the trials other than references."""
    counts = plans.plan_of(spec).workload(spec).at_rungs
    reached = [0, *(work(spec, questions, rung) for rung in spec.rungs)]
    return [Phase(count, reached[level + 1] - reached[level]) for level, count in enumerate(counts)]


def seconds_for(phases: list[Phase], examples_per_s: float, slots: int) -> float:
    """Slots stand idle at the end, while the last trials run."""
    count, last = next((phase for phase in reversed(phases) if phase.trials), (0, 0.0))
    return (sum(phase.trials * phase.work for phase in phases) + -count % slots * last) / slots / examples_per_s


def _phases_ahead(state: SearchState) -> list[Phase]:
    spec, questions = state.spec, state.record.questions
    whole = work(spec, questions, spec.budget)
    asked = state.confirmation
    repeats = Phase(sum(map(state.repeats_due, asked.contenders)) if asked else 0, whole)
    if state.confirming:
        return [repeats]
    workload = plans.plan_of(spec).workload(spec)
    phases = [Phase(max(0, workload.references - sum(bool(trial.reference) for trial in state.trials)), whole)]
    for rung, phase in zip(spec.rungs, ranked_phases(spec, questions), strict=True):
        given = sum(trial.reference is None and trial.target >= rung for trial in state.trials)
        phases.append(Phase(max(0, phase.trials - given), phase.work))
    extra = workload.extra - len(state.latest_race) - sum(bool(trial.audited_from) for trial in state.trials)
    return [*phases, Phase(max(0, extra), whole), repeats]


def open_trials(state: SearchState) -> int:
    """How many are sure to need a place: those that are unfinished, and those yet to begin."""
    if state.confirming:
        return len(state.unfinished) + _phases_ahead(state)[0].trials
    return len(state.unfinished) + max(0, state.spec.total_trials - len(state.trials))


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
    trials = [trial for trial in state.all_trials if state.in_reach(trial)]
    done = {each.id: _done(state, each, running.get(each.id, each).examples) for each in trials}
    speeds = {trial.id: trial.examples_per_s for trial in state.all_trials if trial.examples_per_s}
    speeds |= {number: each.examples_per_s for number, each in running.items() if each.examples_per_s}
    open_work = {
        trial.id: work(state.spec, state.record.questions, trial.target) - done[trial.id]
        for trial in trials
        if trial.unfinished
    }
    ahead, past = _phases_ahead(state), sum(done.values())
    share = past / max(1, past + sum(phase.trials * phase.work for phase in ahead) + sum(open_work.values()))
    if not speeds:
        return share, None
    typical = statistics.harmonic_mean(list(speeds.values()))
    open_seconds = [left / speeds.get(number, typical) for number, left in open_work.items()]
    return share, max([sum(open_seconds) / slots + seconds_for(ahead, typical, slots), *open_seconds])
