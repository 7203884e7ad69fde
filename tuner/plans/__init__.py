"""Plans decide what to train next. A new one is a module in this folder, and a line in `PLANS`."""

from qa.system.errors import UserError, unknown
from tuner.history.events import Created
from tuner.history.state import SearchState
from tuner.plans import confirm, limits
from tuner.plans.asha import Asha
from tuner.plans.base import InTime, Plan, Step, always
from tuner.plans.grid import Grid
from tuner.spec.search_spec import SearchSpec

PLANS: dict[str, Plan] = {"asha": Asha(), "grid": Grid()}


def plan_of(spec: SearchSpec) -> Plan:
    if spec.options.plan not in PLANS:
        raise unknown("plan", spec.options.plan, PLANS)
    return PLANS[spec.options.plan]


def next_step(state: SearchState, in_time: InTime = always) -> Step | limits.Measure | None:
    """The search's own plan comes first, unless this start is a confirmation's."""
    own = None if state.confirming or state.kept else plan_of(state.spec).next_step(state, in_time)
    step = own or confirm.next_step(state, in_time)
    return limits.admit(state, step) if isinstance(step, Created) else step


def other_plans_keys(spec: SearchSpec) -> set[str]:
    own = plan_of(spec)
    return {key for plan in PLANS.values() for key in plan.keys} - {*own.keys, own.size(spec).key}


def refuse_other_plans_keys(spec: SearchSpec, keys: set[str]) -> None:
    for key in sorted(keys & other_plans_keys(spec)):
        name, owner = next((name, plan) for name, plan in PLANS.items() if key in plan.keys)
        larger = f" To make this search larger, set {plan_of(spec).size(spec).key}."
        hint = larger if key == owner.size(spec).key else ""
        raise UserError(f"{key} applies only under `plan: {name}`.{hint}")
