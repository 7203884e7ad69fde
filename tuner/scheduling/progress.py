"""How much work a search is, how far it has come, and roughly how long it still needs."""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tuner import plans
from tuner.evidence.readings import further_sides
from tuner.history.record import QuestionSet
from tuner.history.state import SearchState
from tuner.history.trial import Trial, configuration_of
from tuner.plans.base import Tuning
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


def tuning_phases(spec: SearchSpec, questions: Mapping[str, QuestionSet], tuning: Sequence[Tuning]) -> list[Phase]:
    """The short runs, and the rest of the way for those that go on."""
    short, whole = spec.tuning_stops[0], spec.tuning_stops[-1]
    first, last = (EVALUATION_COST * questions[name].count for name in ("sample", "selection"))
    return [
        Phase(sum(each.runs for each in tuning), short + first),
        Phase(sum(each.whole for each in tuning), whole - short + last),
    ]


def seconds_for(phases: list[Phase], examples_per_s: float, slots: int) -> float:
    """Slots stand idle at the end, while the last trials run."""
    count, last = next((phase for phase in reversed(phases) if phase.trials), (0, 0.0))
    return (sum(phase.trials * phase.work for phase in phases) + -count % slots * last) / slots / examples_per_s


def _tuning_ahead(state: SearchState, expected: Sequence[Tuning]) -> list[Tuning]:
    """What has not begun, of each configuration that is not yet tuned."""
    begun = defaultdict(list)
    for run in (*state.tuning, *state.trials):
        begun[run.configuration].append(run)
    ahead = []
    for each in expected:
        runs = begun[configuration_of(each.reference, each.point)]
        if all(run.phase == "tune" for run in runs):
            gone_on = sum(run.target == state.spec.tuning_stops[-1] for run in runs)
            ahead.append(each._replace(runs=max(0, each.runs - len(runs)), whole=max(0, each.whole - gone_on)))
    return ahead


def _readings_ahead(state: SearchState, expected: int) -> list[Phase]:
    """Which runs they need is known once the grid's own have ended."""
    spec, questions = state.spec, state.record.questions
    if not expected or len(state.trials) < spec.total_trials or any(trial.unfinished for trial in state.trials):
        begun = sum(run.target >= spec.budget for run in state.readings)
        return [Phase(max(0, expected - begun), work(spec, questions, spec.budget))]
    sides = further_sides(state)
    return [Phase(spec.options.seeds - len(each.runs(state)), work(spec, questions, each.examples)) for each in sides]


def _phases_ahead(state: SearchState) -> list[Phase]:
    spec, questions = state.spec, state.record.questions
    whole = work(spec, questions, spec.budget)
    asked = state.confirmation
    repeats = Phase(
        sum(map(state.repeats_due, asked.contenders if asked else [])) + len(state.effect_runs_due()), whole
    )
    if state.confirming:
        return [repeats]
    workload = plans.plan_of(spec).workload(spec)
    phases = tuning_phases(spec, questions, _tuning_ahead(state, workload.tuning))
    phases.append(Phase(max(0, workload.references - sum(bool(trial.reference) for trial in state.trials)), whole))
    for rung, phase in zip(spec.rungs, ranked_phases(spec, questions), strict=True):
        given = sum(trial.reference is None and trial.target >= rung for trial in state.trials)
        phases.append(Phase(max(0, phase.trials - given), phase.work))
    extra = workload.extra - len(state.latest_race) - sum(bool(trial.audited_from) for trial in state.trials)
    return [*phases, Phase(max(0, extra), whole), *_readings_ahead(state, len(workload.readings)), repeats]


def open_trials(state: SearchState) -> int:
    """How many runs will need a place: those that are unfinished, and those yet to begin."""
    if state.confirming:
        return len(state.unfinished) + _phases_ahead(state)[0].trials
    workload = plans.plan_of(state.spec).workload(state.spec)
    tuning = sum(each.runs for each in _tuning_ahead(state, workload.tuning))
    for_readings = sum(phase.trials for phase in _readings_ahead(state, len(workload.readings)))
    return len(state.unfinished) + max(0, state.spec.total_trials - len(state.trials)) + tuning + for_readings


def _work_of(state: SearchState, trial: Trial, examples: int) -> float:
    """As `work`. A tuning run has stops of its own."""
    if trial.phase != "tune":
        return work(state.spec, state.record.questions, examples)
    phases = tuning_phases(state.spec, state.record.questions, [])
    return sum(phase.work for phase, stop in zip(phases, state.spec.tuning_stops, strict=False) if stop <= examples)


def _done(state: SearchState, trial: Trial, examples: int) -> float:
    evaluated = trial.latest.stop if trial.latest else 0
    return _work_of(state, trial, evaluated) + max(0, examples - evaluated)


def seconds_to_finish(state: SearchState, trial: Trial | None) -> float | None:
    """For this trial, or a new one, to reach the whole budget. None until any speed is known."""
    speeds = [each.examples_per_s for each in ([trial] if trial else state.all_trials) if each.examples_per_s]
    left = work(state.spec, state.record.questions, state.spec.budget)
    left -= _done(state, trial, trial.examples) if trial else 0
    return left / statistics.harmonic_mean(speeds) if speeds else None


def seconds_to_conclude(state: SearchState, slots: int) -> float | None:
    """For one more trial, the unfinished runs, the finishers that are due, and the race. None until a speed is known.

    A search that is still too small to be useful keeps nothing back for those.
    """
    spec, one_run = state.spec, seconds_to_finish(state, None)
    if one_run is None or len(state.trials) < plans.plan_of(spec).size(spec).useful:
        return one_run
    sampled = [trial for trial in state.trials if not trial.reference]
    due = min(len(sampled), spec.options.finishers) - sum(trial.target == spec.budget for trial in sampled)
    begun = sum(_work_of(state, run, run.target) - _done(state, run, run.examples) for run in state.unfinished.values())
    runs = 1 + max(0, due) + begun / work(spec, state.record.questions, spec.budget)
    return one_run * (max(1, runs / slots) + math.ceil(spec.options.race / slots))


def estimate(state: SearchState, running: Mapping[int, Progress], slots: int) -> tuple[float, float | None]:
    """The share done, and the seconds left once any speed is known."""
    trials = [trial for trial in state.all_trials if state.in_reach(trial)]
    done = {each.id: _done(state, each, running.get(each.id, each).examples) for each in trials}
    speeds = {trial.id: trial.examples_per_s for trial in state.all_trials if trial.examples_per_s}
    speeds |= {number: each.examples_per_s for number, each in running.items() if each.examples_per_s}
    open_work = {
        trial.id: _work_of(state, trial, trial.target) - done[trial.id] for trial in trials if trial.unfinished
    }
    ahead, past = _phases_ahead(state), sum(done.values())
    share = past / max(1, past + sum(phase.trials * phase.work for phase in ahead) + sum(open_work.values()))
    if not speeds:
        return share, None
    typical = statistics.harmonic_mean(list(speeds.values()))
    open_seconds = [left / speeds.get(number, typical) for number, left in open_work.items()]
    return share, max([sum(open_seconds) / slots + seconds_for(ahead, typical, slots), *open_seconds])
