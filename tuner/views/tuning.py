"""Tuning in words: what is tuned and to which values, and at which learning rate a claim holds where it is not."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from qa.config.settings import Settings
from tuner.evidence.best_values import best_values, values_of
from tuner.evidence.findings import Findings
from tuner.evidence.tuning import sweeps
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.spec import labels
from tuner.spec.scale import MAX_WIDENINGS, RATE, Scale
from tuner.spec.search_spec import SearchSpec
from tuner.spec.space import MODEL_KEYS

READINGS = ("shared", "equal_cost")  # the phases of the runs that only a reading needs
WHY_STOPPED = "A short run goes no further unless its value is the best so far, or next to it."


def noun(setting: str) -> str:
    return "learning rate" if setting == RATE else labels.short(setting)


def nouns(settings: Iterable[str]) -> str:
    return labels.listed([*map(noun, settings)])


def configuration(trial: Trial) -> str:
    """A name that all runs of one configuration share."""
    return trial.reference or labels.assignments(trial.point)


def row_name(state: SearchState, trial: Trial) -> str:
    """A grid's configuration has several trials, so none of their names will do."""
    return configuration(trial) if state.spec.grid else trial.name


def plan(spec: SearchSpec) -> str:
    """What is tuned, over which range, and with how many runs at most. Empty if nothing is."""
    swept = [own for _, own in spec.grid] or [*spec.references.values()]
    models = [{key: each} for key in MODEL_KEYS if key in spec.space for each in spec.space[key].values]
    sampled = [] if spec.grid else [own for own in models or [{}] if spec.tuned_for(own)]
    scales: dict[str, dict[Scale, None]] = defaultdict(dict)
    for own in [*sampled, *swept]:
        for name in spec.tuned_for(own):
            scales[name][spec.scale(name, own)] = None
    if not scales:
        return ""
    ranges = [f"its own {noun(name)} (first tried {' or '.join(map(_range, own))})" for name, own in scales.items()]
    sentences = [f"Each configuration is tuned: it gets {labels.listed(ranges)}."]
    if sampled:
        sentences.append(
            "Sampled trials are scattered around the best values so far, and a fit to all runs finds each peak."
        )
    runs = (sum(len(spec.scale(name, own).first) + MAX_WIDENINGS for name in spec.tuned_for(own)) for own in swept)
    if most := max(runs, default=0):
        short, whole = spec.tuning_stops[0], spec.tuning_stops[-1]
        sentences.append(
            f"{'Each' if spec.grid else 'A reference'} has at most {most} tuning runs, since a range widens while its "
            f"best value lies on the edge. They train on {short:,} examples, and the best and its neighbours go on to "
            f"{whole:,}."
        )
    return " ".join(sentences)


def _range(scale: Scale) -> str:
    if scale.listed:
        return f"at {labels.listed([*map(labels.value, scale.listed)])}"
    return f"from {labels.value(scale.value(-1))} to {labels.value(scale.value(1))}"


def values_for(findings: Findings, trial: Trial) -> Settings:
    """The tuned values that the answer means: those that were confirmed, or else the best."""
    repeats = findings.state.repeats.get(trial.id) if findings.confirmed else None
    return repeats[0].tuned if repeats else values_of(best_values(findings.state, trial))


def lines(state: SearchState, values: Settings, compared: Sequence[Trial]) -> list[str]:
    """What the answer says of tuning. `values` are the choice's."""
    found = []
    if values:
        chosen = labels.listed([f"its {noun(name)} to {labels.value(value)}" for name, value in values.items()])
        found.append(f"For the choice, tuning set {chosen}.")
    if state.tuning and state.spec.earlier_budgets:
        whose = "The" if state.spec.grid else "The references'"
        found.append(f"{whose} tuning was done at a budget of {state.spec.tuning_stops[-1]:,} examples.")
    return [*found, *edges(state, compared), *left_out(state)]


def edges(state: SearchState, trials: Sequence[Trial]) -> list[str]:
    at_edge = defaultdict(list)
    for trial in trials:
        for name, best in best_values(state, trial).items():
            if best.at_edge:
                at_edge[name].append(f"{row_name(state, trial)} ({labels.value(best.value)})")
    return [
        f"The best {noun(name)} lies on the edge of the values that were compared for {labels.listed(names, 5)}, "
        "so a better one may lie beyond."
        for name, names in at_edge.items()
    ]


def left_out(state: SearchState) -> list[str]:
    """Those that have no trial, since tuning found no value for them."""
    begun = {configuration(trial) for trial in (*state.trials, *state.unfinished.values())}
    failures = {configuration(run): run for run in state.tuning if run.failure and state.concluded}
    return [
        f"{name} is left out, because none of its tuning runs finished (the last: {run.failure})."
        for name, run in failures.items()
        if name not in begun and sweeps(state, run.reference, run.point)[-1].value is None
    ]


def rates(trials: Sequence[Trial]) -> str:
    """The learning rates of those that were not tuned, and whose they are if that differs. Empty if there are none."""
    trained = [trial for trial in trials if trial.config.train]
    fixed = [trial for trial in trained if RATE not in trial.tuned]
    owners: dict[str, dict[str, None]] = defaultdict(dict)
    if searched := sorted({trial.config.optimizer.lr for trial in fixed if not trial.reference}):
        owners[" to ".join(map(labels.value, sorted({searched[0], searched[-1]})))]["the searched models"] = None
    for trial in fixed:
        if trial.reference:
            owners[labels.value(trial.config.optimizer.lr)][trial.reference] = None
    if len(owners) == 1 and len(fixed) == len(trained):
        return next(iter(owners))
    return labels.listed([f"{rate} for {labels.listed([*names], 3)}" for rate, names in owners.items()])


def untuned(trials: Sequence[Trial]) -> str:
    """The sentence that follows a claim about these trials, with its space. Empty if each had its rate tuned."""
    if not (held := rates(trials)):
        return ""
    whose = " for all" if any(RATE in trial.tuned for trial in trials) else ""
    return f" The learning rate was not tuned{whose}, so this holds at a rate of {held}."


def effects_basis(state: SearchState, setting: str = "") -> str:
    """What an effect holds at, to follow it after a comma. The rate's own effect needs none."""
    searched = [trial for trial in state.trials if not trial.reference]
    tuned = dict.fromkeys(name for trial in searched for name in trial.tuned)
    parts = [f"with the {nouns(tuned)} tuned"] if tuned else []
    if setting != RATE and (held := rates(searched)):
        parts.append(f"at a learning rate of {held}")
    return "".join(f", {part}" for part in parts)


def outcome(state: SearchState, first: Trial) -> str | None:
    """What a configuration's tuning came to, if this is its first trial."""
    name = configuration(first)
    runs = [run for run in state.tuning if configuration(run) == name]
    if not runs or next(trial for trial in state.trials if configuration(trial) == name) is not first:
        return None
    line = f"{name} is tuned to {labels.assignments(first.tuned)}, after {labels.count(len(runs), 'tuning run')}"
    stopped = sum(state.outcome(run, live=True) == "stopped" for run in runs)
    return f"{line}; {stopped} went no further, being neither the best nor next to it" if stopped else line
