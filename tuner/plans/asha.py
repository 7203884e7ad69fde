"""Asynchronous successive halving (Li et al. 2018), with rungs counted in examples.

A rung with n results has promoted at most ⌊n / η⌋ of them, best first. References run first, straight to the last
rung, and are no part of that count; nor is what a stopped trial scores when an audit runs it to the end.
"""

from itertools import pairwise

from qa.errors import UserError
from tuner.evidence import ranking
from tuner.history.events import Created, Promoted
from tuner.history.state import SearchState, Trial
from tuner.plans.base import InTime, Plan, Size, Step, Workload, always
from tuner.spec.search_spec import SearchSpec


class Asha(Plan):
    keys = ("trials", "rungs", "eta", "random_trials", "audit")

    def next_step(self, state: SearchState, in_time: InTime) -> Step | None:
        spec, begun, number = state.spec, len(state.trials), len(state.all_trials)
        if begun < len(spec.references) and in_time(None):
            name, own = list(spec.references.items())[begun]
            return Created(trial=number, reference=name, point=own, config=spec.config(own), target=spec.budget)
        if promotion := _promotion(state, in_time, past_quota=False):
            return promotion
        if len(spec.references) <= begun < spec.options.trials and in_time(None):
            from tuner.plans.proposals import propose  # Optuna is slow to import, and views never need it

            point, config = propose(state)
            return Created(trial=number, point=point, config=config, target=spec.rungs[0])
        if _sampled(list(state.unfinished.values())):
            return None
        # With few trials, no rung may have earned a promotion. Someone must still reach the last, even if late.
        if not _sampled(state.reached[spec.budget]):
            return _promotion(state, in_time if state.reached[spec.budget] else always, past_quota=True)
        return _audit(state, in_time)

    def workload(self, spec: SearchSpec) -> Workload:
        sampled, eta = spec.options.trials - len(spec.references), spec.options.eta
        at_rungs = [max(min(1, sampled), sampled // eta**level) for level in range(len(spec.rungs))]
        return Workload(len(spec.references), at_rungs, spec.options.audit)

    def describe(self, spec: SearchSpec) -> str:
        rungs = ", ".join(f"{rung:,}" for rung in spec.rungs)
        return f"{spec.total_trials} trials, with rungs at {rungs} examples; 1 in {spec.options.eta} goes on from each."

    def prepare(self, spec: SearchSpec) -> SearchSpec:
        options = spec.options
        if not spec.space:
            raise UserError("There is nothing to search: add a `space`, or run the references alone with `plan: grid`.")
        if options.trials < len(spec.references):
            raise UserError(f"trials is {options.trials}, but it includes the {len(spec.references)} references.")
        if spec.rungs[0] < 1:
            raise UserError(f"budget {spec.budget} is too small for {options.rungs} rungs with eta {options.eta}.")
        return spec

    def size(self, spec: SearchSpec) -> Size:
        return super().size(spec)._replace(useful=len(spec.references) + spec.options.eta ** (spec.options.rungs - 1))


def _promotion(state: SearchState, in_time: InTime, past_quota: bool) -> Promoted | None:
    for rung, above in reversed(list(pairwise(state.spec.rungs))):
        results = [trial for trial in ranking.standing(state, rung) if _earned(trial) >= rung]
        promoted = sum(_earned(trial) > rung for trial in results)
        if promoted < len(results) // state.spec.options.eta or past_quota:
            for trial in ranking.for_promotion(state, results, rung):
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


def _earned(trial: Trial) -> int:
    """How far the rule itself has taken a trial."""
    return 0 if trial.reference else trial.audited_from or trial.target


def _sampled(trials: list[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.reference is None and trial.source is None and not trial.audited_from]
