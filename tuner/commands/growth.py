"""Building on a stored search: a larger budget, a wider space or more references, as one `Change` for its journal."""

from qa.config import custom
from qa.config.schema import TrainConfig
from qa.config.settings import Settings, refuse_changes
from qa.system.errors import UserError
from tuner import plans
from tuner.commands.new_folder import own_models
from tuner.history.events import Change
from tuner.history.state import SearchState
from tuner.spec.checks import check_spec, refuse_twins
from tuner.spec.search_file import amend_spec, with_used_presets
from tuner.spec.search_spec import SearchSpec
from tuner.spec.widening import widen

FEWEST_ADDED = 4  # trials, for a wider space


def may_differ(old: SearchSpec, asked: SearchSpec) -> set[str]:
    """The names, as in `SearchSpec.settings`, in which growing makes a difference."""
    added = asked.references.keys() - old.references.keys()
    names = {*asked.space, *(f"space.{name}" for name in asked.space), *(f"references.{name}" for name in added)}
    budget = asked.shared.get("budget")
    return names | ({"budget"} if type(budget) is int and budget > old.budget else set())


def change_to(state: SearchState, asked: SearchSpec, sized: bool) -> Change | None:
    """None if `asked` adds nothing. Unless the user has `sized` the search, it gets trials for what was added."""
    old = state.spec
    if (asked.budget, asked.space, asked.references) == (old.budget, old.space, old.references):
        return None
    sampled = {trial.id: (trial.point, trial.config) for trial in (*state.trials, *state.tuning) if not trial.reference}
    spec, points = widen(old, asked, sampled)
    if (spec.budget, spec.space, spec.references) == (old.budget, old.space, old.references):
        return None
    if spec.budget > old.budget:
        if any(cost.of_training for cost in spec.objective.to_measure):
            raise UserError("This search measured its training times for its budget, so that cannot change.")
        spec = spec.replaced(earlier_budgets=[*old.earlier_budgets, old.budget])
    if not sized and not old.grid:
        for_values = max(FEWEST_ADDED, len(sampled) // 2) if spec.space != old.space else 0
        for_references = len(spec.references) - len(old.references)
        spec = amend_spec(spec, {"trials": spec.options.trials + for_values + for_references})
    check_spec(spec)
    refuse_twins(spec, old.references)
    spec = plans.plan_of(spec).prepare(with_used_presets(spec))
    for trial in state.trials:
        now = spec.config((spec.references[trial.reference] if trial.reference else points[trial.id]) | trial.tuned)
        refuse_changes(trial.name, _own(trial.config), _own(now), "Earlier trials must keep their settings.")
    hashes = {name: custom.source_hash(name) for name in own_models(spec)}
    moved = {number: point for number, point in points.items() if list(point) != list(sampled[number][0])}
    return Change(spec=spec, points=moved, source_hashes=hashes)


def _own(config: TrainConfig) -> Settings:
    return config.model_copy(update={"seed": 0, "budget": None}).settings()
