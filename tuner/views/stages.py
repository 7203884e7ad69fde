"""A search's stages in words: what each change added, and what it makes the search train again."""

from collections import defaultdict
from collections.abc import Sequence

from tuner import plans
from tuner.history.checkpoints import stored_checkpoints
from tuner.history.state import SearchState, Stage
from tuner.history.trial import Trial
from tuner.plans.base import Tuning
from tuner.spec import labels
from tuner.spec.search_spec import SearchSpec
from tuner.spec.space import Parameter
from tuner.storage.folder import Folder
from tuner.views.describe import name_of

MAX_NAMED = 8


def history(state: SearchState) -> list[str]:
    """One line for each stage; none for a search that was never changed."""
    if not state.stages:
        return []
    first = f"Stage 1: the search began with a budget of {state.record.spec.budget:,} examples."
    later = (f"after {labels.count(each.trials, 'trial')}. {' '.join(_changes(each))}" for each in state.stages)
    return [first, *(f"Stage {number}, {text}" for number, text in enumerate(later, 2))]


def announcement(folder: Folder, state: SearchState, spec: SearchSpec) -> list[str]:
    """Before the search becomes `spec`."""
    lines = _changes(Stage(state.spec, spec, len(state.trials)))
    before, after = (plans.plan_of(spec).workload(each) for each in (state.spec, spec))
    if is_longer := spec.budget > state.spec.budget:
        lines += _trained_again(folder, state)
    if is_longer and after.tuning:
        lines.append(f"Tuning is not repeated: the tuned values are those found at {spec.tuning_stops[-1]:,} examples.")
    # The earlier points of a wider grid have gained values, so the added configurations are told by their number.
    earlier = {each.reference for each in before.tuning}
    points = [each for each in after.tuning if not each.reference][sum(not each.reference for each in before.tuning) :]
    added = [each for each in after.tuning if each.reference and each.reference not in earlier] + points
    return lines + further_runs(spec, added, len(after.readings) - (0 if is_longer else len(before.readings)))


def further_runs(spec: SearchSpec, tuning: Sequence[Tuning], for_readings: int) -> list[str]:
    """Those that are no trials."""
    lines, short, whole = [], spec.tuning_stops[0], spec.tuning_stops[-1]
    if tuning:
        runs, gone_on = sum(each.runs for each in tuning), sum(each.whole for each in tuning)
        most = sum(each.most for each in tuning)
        lines.append(
            f"Tuning {labels.count(len(tuning), 'configuration')} adds about {runs:,} runs of {short:,} examples, and "
            f"{gone_on:,} of them go on to {whole:,}. If ranges have to widen, there are at most {most:,} runs."
        )
    if for_readings > 0:
        lines.append(f"Comparing at shared values and at equal cost adds up to {labels.count(for_readings, 'run')}.")
    return lines


def _changes(stage: Stage) -> list[str]:
    before, after, lines = stage.before, stage.after, []
    if after.budget > before.budget:
        lines.append(
            f"The budget rises from {before.budget:,} to {after.budget:,} examples, and the old end is a rung."
        )
    for name, parameter in after.space.items():
        if name not in before.space:
            lines.append(f"{name} is searched too: {_values(parameter)}. Earlier trials count at the value they had.")
        elif parameter != before.space[name]:
            lines.append(f"{name} widens to {_values(parameter)}.")
    lines += [f"The reference {name} is added." for name in after.references if name not in before.references]
    if after.total_trials != before.total_trials:
        lines.append(f"The search grows from {before.total_trials:,} to {after.total_trials:,} trials.")
    return lines


def _values(parameter: Parameter) -> str:
    if parameter.choice:
        return ", ".join(map(labels.value, parameter.choice))
    return "the range from {} to {}".format(*map(labels.value, parameter.bounds))


def _trained_again(folder: Folder, state: SearchState) -> list[str]:
    stored, repeated = stored_checkpoints(folder, state.trials), 0
    from_start: dict[str, list[Trial]] = defaultdict(list)
    for trial in state.trials:
        if trial.failure or not trial.examples:
            continue
        if usable := stored[trial.id] & trial.undecayed:
            repeated = max(repeated, trial.examples - max(usable))
        elif trial.undecayed:
            from_start["their checkpoints have been removed"].append(trial)
        else:
            from_start[f"a {trial.config.optimizer.schedule} schedule cannot be extended"].append(trial)
    lines = [
        f"Of these, any that go past {state.spec.budget:,} examples are trained again from the start, because {cause}: "
        f"{names(state, trials)}."
        for cause, trials in from_start.items()
    ]
    if repeated:
        lines.append(
            "A finished trial goes on from before its learning rate began to fall, "
            f"so it trains up to {repeated:,} examples again."
        )
    return lines or ["Trials go on from their checkpoints, and nothing is trained again."]


def names(state: SearchState, trials: Sequence[Trial]) -> str:
    more = f" and {len(trials) - MAX_NAMED:,} more" if len(trials) > MAX_NAMED else ""
    return ", ".join(name_of(state, trial) for trial in trials[:MAX_NAMED]) + more
