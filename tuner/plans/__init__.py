"""Plans decide what to train next. A new one is a module in this folder, and a line in `PLANS`."""

from qa.errors import UserError, unknown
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
    own = None if state.confirming else plan_of(state.spec).next_step(state, in_time)
    step = own or confirm.next_step(state, in_time)
    return limits.admit(state, step) if isinstance(step, Created) else step


def refuse_other_plans_keys(spec: SearchSpec, keys: set[str]) -> None:
    own = plan_of(spec)
    for name, other in PLANS.items():
        for key in sorted(keys.intersection(other.keys).difference(own.keys, [own.size(spec).key])):
            hint = f" To make this search larger, set {own.size(spec).key}." if key == other.size(spec).key else ""
            raise UserError(f"{key} applies only under `plan: {name}`.{hint}")
