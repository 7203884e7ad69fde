"""Asynchronous successive halving (Li et al. 2018), with rungs counted in examples.

A trial goes on to the next rung as soon as it is among the best ⌊n / η⌋ of its rung's n results. The last rung is slow
to fill that way, so it also takes the best of any two or more. References are tuned first, and then run straight to
the last rung. They are no part of these counts; nor is what a stopped trial scores when it is run to the end for
another reason.
"""

from itertools import pairwise
from typing import Any

from qa.config.schema import TrainConfig
from qa.config.settings import Settings
from qa.system.errors import UserError
from tuner.evidence import ranking
from tuner.evidence.best_values import with_values
from tuner.history.events import Created, Promoted
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.plans import cover, race, stages, tuning
from tuner.plans.base import InTime, Plan, Size, Step, Workload, always
from tuner.plans.scatter import scattered
from tuner.spec import labels
from tuner.spec.search_file import amend_spec
from tuner.spec.search_spec import SearchSpec


class Asha(Plan):
    keys = ("trials", "rungs", "eta", "random_trials", "audit", "race", "finishers")

    def next_step(self, state: SearchState, in_time: InTime) -> Step | None:
        spec, references = state.spec, {trial.reference: trial for trial in state.trials if trial.reference}
        waiting = {name: own for name, own in spec.references.items() if name not in references}
        for name, own in waiting.items() if waiting and in_time(None) else ():
            if isinstance(tuned := tuning.advance(state, name, own), Created | Promoted):
                return tuned
            if tuned is not None:
                return _create(state, own, tuned, spec.config(own), target=spec.budget, reference=name)
        if promotion := stages.catch_up(state, references.values(), in_time) or _promotion(state, in_time, False):
            return promotion
        if len(state.trials) + len(waiting) < spec.options.trials and (in_time("another") or not state.trials):
            if promotion := cover.before_next_trial(state, in_time):
                return promotion
            from tuner.plans.proposals import propose  # Optuna is slow to import, and views never need it

            point, config, by_optuna = propose(state)
            return _create(state, point, scattered(state, point), config, target=spec.rungs[0], by_optuna=by_optuna)
        training = _sampled(list(state.unfinished.values()))
        if any(trial.target < spec.budget for trial in training):
            return None
        # With few trials, no rung may have earned a promotion. Someone must still reach the last, even if late.
        if not training and not _sampled(state.reached[spec.budget]):
            late = in_time if state.reached[spec.budget] else always
            return _promotion(state, late, past_quota=True) or race.next_step(state, in_time)
        return cover.next_step(state, in_time) or _audit(state, in_time) or race.next_step(state, in_time)

    def workload(self, spec: SearchSpec) -> Workload:
        sampled, eta = spec.options.trials - len(spec.references), spec.options.eta
        fewest = min(sampled, max(1, spec.options.finishers))
        at_rungs = [max(fewest, sampled // eta**level) for level in range(len(spec.rungs))]
        extra = spec.options.audit + spec.options.race
        return Workload(len(spec.references), at_rungs, extra, tuning.expected(spec, spec.references.items()))

    def describe(self, spec: SearchSpec) -> str:
        options, trials = spec.options, labels.count(spec.total_trials, "trial")
        sentence = f"The search has {trials}, each trained on {spec.budget:,} examples."
        if len(spec.rungs) > 1:
            rungs = " and ".join(f"{rung:,}" for rung in spec.rungs[:-1])
            sentence = (
                f"The search has {trials}. They are compared after {rungs} examples, and the best 1 in {options.eta} "
                f"go on{' each time' if len(spec.rungs) > 2 else ''}, up to {spec.budget:,}."
            )
            if finishers := min(options.finishers, options.trials - len(spec.references)):
                sentence += f" Others go on too, to cover the space, until {finishers} have finished."
        racing = f" Then the contenders race: they share {labels.count(options.race, 'more run')}, on fresh seeds."
        return sentence + racing if options.race else sentence

    def prepare(self, spec: SearchSpec) -> SearchSpec:
        options = spec.options
        if not spec.space:
            raise UserError("There is nothing to search: add a `space`, or run the references alone with `plan: grid`.")
        if options.trials < len(spec.references):
            raise UserError(f"trials is {options.trials}, but it includes the {len(spec.references)} references.")
        if spec.rungs[0] < 1:
            raise UserError(f"budget {spec.budget} is too small for {options.rungs} rungs with eta {options.eta}.")
        if "random_trials" in options.model_fields_set:
            return spec
        most = max(2, (options.trials - len(spec.references)) * 3 // 5)  # so that Optuna proposes in a small search
        return amend_spec(spec, {"random_trials": min(options.random_trials, most)})

    def size(self, spec: SearchSpec) -> Size:
        return super().size(spec)._replace(useful=len(spec.references) + spec.options.eta ** (spec.options.rungs - 1))


def _create(state: SearchState, point: Settings, tuned: Settings, config: TrainConfig, **fields: Any) -> Created:
    number = len(state.all_trials)
    config = state.spec.on_own_seed(with_values(config, tuned), number)
    return Created(trial=number, point=point, tuned=tuned, config=config, **fields)


def _promotion(state: SearchState, in_time: InTime, past_quota: bool) -> Promoted | None:
    for rung, above in reversed(list(pairwise(state.spec.rungs))):
        results = [trial for trial in ranking.standing(state, rung) if _competes(state, trial, rung)]
        places = len(results) if past_quota else len(results) // state.spec.options.eta
        if above == state.spec.budget and len(results) > 1:
            places = max(1, places)
        for trial in ranking.for_promotion(state, results, rung)[:places] if places else []:
            if trial.target == rung and in_time(trial):
                return Promoted(trial=trial.id, target=above, criterion=ranking.criterion(state, results, rung))
    return None


def _audit(state: SearchState, in_time: InTime) -> Promoted | None:
    """The best trial that each rung stopped, from the first rung up; then the second best, and so on."""
    audited = [trial.audited_from for trial in state.trials if trial.audited_from]
    if len(audited) >= state.spec.options.audit:
        return None
    for rung in sorted(state.spec.rungs[:-1], key=audited.count):
        stopped = [trial for trial in state.reached[rung] if trial.target == rung and in_time(trial)]
        for trial in ranking.by_quality(state, stopped, rung):
            criterion = ranking.criterion(state, stopped, rung)
            return Promoted(trial=trial.id, target=state.spec.budget, criterion=criterion, audit=True)
    return None


def _competes(state: SearchState, trial: Trial, rung: int) -> bool:
    """All that finished an earlier budget compete for the larger one, however they got there."""
    return not trial.reference and (_earned(trial) >= rung or rung in state.spec.earlier_budgets)


def _earned(trial: Trial) -> int:
    """How far the rule itself has taken a trial."""
    return 0 if trial.reference else trial.audited_from or trial.covered_from or trial.target


def _sampled(trials: list[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.reference is None and trial.source is None and not trial.audited_from]
