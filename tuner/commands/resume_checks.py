"""What a resume must refuse, and what it may change: a larger budget, a wider space or more references."""

from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from qa.config import custom
from qa.config.presets import PRESETS
from qa.config.schema import TrainConfig
from qa.config.settings import Settings, refuse_changes
from qa.data import sources
from qa.system.errors import UserError
from tuner import plans
from tuner.commands.new_folder import own_models
from tuner.history import upgrade
from tuner.history.events import Change
from tuner.history.record import SearchRecord
from tuner.history.state import SearchState
from tuner.scheduling import packing
from tuner.scheduling.packing import Node
from tuner.spec.checks import check_names, check_spec, refuse_twins
from tuner.spec.options import Options, Resources
from tuner.spec.search_file import (
    INPUTS,
    SearchFile,
    amend_spec,
    read_spec,
    with_own_optimizers,
    with_own_starts,
    with_used_presets,
)
from tuner.spec.search_spec import SearchSpec
from tuner.spec.widening import widen

_MAY_CHANGE = {*Resources.model_fields, "trials", "seeds", "time_alone", "audit", "time_budget"}
_MAY_CHANGE |= {"random_trials", "race", "finishers", "margin"}
FEWEST_ADDED = 4  # trials, for a wider space
_REMEDY = "Its trials would no longer compare; start a new search for that."


def _decisive(spec: SearchSpec) -> Settings:
    return {name: value for name, value in spec.settings().items() if name not in _MAY_CHANGE}


def requested(state: SearchState, overrides: Mapping[str, Any]) -> tuple[Options, Change | None]:
    """The options that `--set` asks for, and the change to the search itself if it asks for one."""
    old, origin = state.spec.replaced(options=state.requested), state.record.origin
    for name in overrides.keys() & set(INPUTS):
        if overrides[name] != origin.overrides.get(name):
            raise UserError(f"The {name} of a search cannot change. {_REMEDY}")
    # `--resume` repeats the first command, whose nulls have done their removing.
    spent = {name for name, value in origin.overrides.items() if value is None} - _MAY_CHANGE
    overrides = {name: value for name, value in overrides.items() if value is not None or name not in spent}
    questions = state.record.corpus.splits["train"].questions
    spec = amend_spec(old.replaced(presets=PRESETS | old.presets), overrides, questions)
    spec = with_own_optimizers(with_own_starts(spec), old.references)
    check_names(spec)
    before, after = _decisive(old), _decisive(spec)
    for name in _may_differ(old, spec):
        before.pop(name, None)
        after.pop(name, None)
    refuse_changes("The search", before, after, _REMEDY)
    plans.refuse_other_plans_keys(spec, {name for name, value in overrides.items() if value})
    change = _change_to(state, spec, sized="trials" in overrides)
    spec = change.spec if change else spec
    size, begun = plans.plan_of(spec).size(spec).key, {trial.reference for trial in state.trials}
    if spec.total_trials < (trials := len(state.trials)) + len(spec.references.keys() - begun):
        raise UserError(f"{size} is the total: it cannot leave out a reference, or any of the {trials} begun.")
    return spec.options, change


def refuse_changed_file(record: SearchRecord, file: SearchFile) -> None:
    now = read_spec(file, record.spec.profile, record.origin.overrides, record.corpus.splits["train"].questions)
    now = upgrade.as_stored(now, record)
    before, after = _decisive(record.spec) | record.origin.inputs, _decisive(now) | file.inputs(now.profile)
    remedy = "Undo that or move the file away to resume. `resume --set` can raise the budget or widen the space."
    refuse_changes(str(file.path or "The search"), before, after, remedy)


def refuse_changed_inputs(record: SearchRecord) -> None:
    """The folder holds its own copies. But whoever has edited the originals expects the edits to count."""
    origin = record.origin
    if origin.search_file and (file := Path(origin.search_file)).is_file():
        refuse_changed_file(record, SearchFile.read(file))
    if origin.data_folder and not sources.is_prepared(origin.data_folder):
        identity = record.corpus.data_identity
        with suppress(UserError, OSError):  # files that are gone are not files that have changed
            identity = sources.find_data(origin.data_folder).identity
        if identity != record.corpus.data_identity:
            raise UserError(
                f"The dataset in {origin.data_folder} has changed since the search began. "
                "Move it away to resume on the search's own copy; start a new search to use it."
            )
    for factory, digest in origin.source_hashes.items():
        if custom.source_hash(factory) != digest:
            raise UserError(f"The source of {factory} has changed since the search began. {_REMEDY}")


def fit_to_hardware(options: Options, given: Container[str], nodes: Sequence[Node]) -> tuple[Options, list[str]]:
    """Scale a stored request down to what there is now, with a notice. What the user has just asked for stands."""
    changes: Settings = {}
    if not options.autoscale:
        if packing.request_for(options).gpus and not any(node.gpus for node in nodes):
            changes["gpus_per_trial"] = 0.0
        if 1 <= (cores := max(node.cpus for node in nodes)) < options.cpus_per_trial:
            changes["cpus_per_trial"] = float(int(cores))
        if 0 < (memory := max(node.memory_gb for node in nodes)) < options.memory_per_trial_gb:
            changes["memory_per_trial_gb"] = memory
    changes = {name: value for name, value in changes.items() if name not in given}
    notices = [
        f"On this hardware, {name} is {value:g}, not {getattr(options, name)}." for name, value in changes.items()
    ]
    return options.model_copy(update=changes), notices


def _may_differ(old: SearchSpec, asked: SearchSpec) -> set[str]:
    """The names, as in `SearchSpec.settings`, in which growing makes a difference."""
    added = asked.references.keys() - old.references.keys()
    names = {*asked.space, *(f"space.{name}" for name in asked.space), *(f"references.{name}" for name in added)}
    budget = asked.shared.get("budget")
    return names | ({"budget"} if type(budget) is int and budget > old.budget else set())


def _change_to(state: SearchState, asked: SearchSpec, sized: bool) -> Change | None:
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
