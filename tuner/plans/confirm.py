"""Confirmation: the contenders and the references again, on seeds that played no part in choosing them."""

from collections.abc import Sequence

from qa.system.errors import UserError, unknown
from tuner.evidence.best_values import best_values, values_of
from tuner.evidence.findings import contenders
from tuner.history.events import Confirmation, Created, EffectTest
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.plans import effect_test
from tuner.plans.base import InTime, repeated
from tuner.spec import search_spec

SEEDS, MAX_SEEDS = 3, 100


def next_step(state: SearchState, in_time: InTime) -> Created | None:
    """Seed by seed, so that a confirmation cut short has compared everyone equally."""
    if not (state.confirmation or state.effect_tests) or not in_time(None):
        return None
    asked = state.confirmation.contenders if state.confirmation else []
    if not (due := [number for number in asked if state.repeats_due(number) > 0]):
        return effect_test.next_step(state)
    source = state.all_trials[min(due, key=lambda number: len(state.repeats[number]))]
    done = state.repeats[source.id]
    tuned = done[0].tuned if done else values_of(best_values(state, source))
    return repeated(state, source, "confirm", tuned, state.spec.seed + search_spec.SEEDS + len(done), state.spec.budget)


def request(
    state: SearchState, seeds: int | None, include: Sequence[str | int], effect: str | None = None
) -> Confirmation:
    """What `confirm` is to do now. It adds to what earlier ones did, and never takes away."""
    if not state.concluded:
        raise UserError("Only a finished search can be confirmed. Go on with `python -m tuner resume` first.")
    if seeds is not None and not 2 <= seeds <= MAX_SEEDS:
        raise UserError(f"--seeds is {seeds}: give 2 to {MAX_SEEDS}, since one seed has no spread.")
    if effect is not None:
        if include:
            raise UserError("--effect tests two configurations of its own, so it cannot be used with --include.")
        tests = [_with_seeds(state, test, seeds) for test in effect_test.tests_of(state, effect, SEEDS)]
        return Confirmation(contenders=[], seeds=0, effects=tests)
    earlier = state.confirmation or Confirmation(contenders=[], seeds=seeds or SEEDS)
    if seeds is not None and seeds < earlier.seeds:
        raise UserError(f"--seeds is the total, and this confirmation already has {earlier.seeds}.")
    chosen = contenders(state, [_named(state, str(name)) for name in include])
    return Confirmation(contenders=chosen, seeds=seeds or earlier.seeds)


def _with_seeds(state: SearchState, test: EffectTest, seeds: int | None) -> EffectTest:
    earlier = state.earlier_test(test)
    if earlier and seeds is not None and seeds < earlier.seeds:
        raise UserError(f"--seeds is the total, and the test of {test.name} already has {earlier.seeds}.")
    return test.model_copy(update={"seeds": seeds or (earlier or test).seeds})


def _named(state: SearchState, name: str) -> Trial:
    names = {key: trial for trial in reversed(state.trials) for key in (trial.name, str(trial.id))}
    if name not in names:
        raise unknown("trial", name, [str(trial.id) for trial in state.trials])
    return names[name]
