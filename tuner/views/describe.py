"""A search and its trials in words, for the terminal and for MLflow."""

from collections import Counter
from collections.abc import Sequence

from qa.data.summary import CorpusInfo
from qa.presets import PAPER_PRESETS
from qa.resolve import default_settings, resolve
from tuner import plans
from tuner.history.state import SearchState, Trial
from tuner.scheduling import packing
from tuner.scheduling.packing import Node
from tuner.spec.labels import assignments, short, value
from tuner.spec.options import Options
from tuner.spec.search_spec import SearchSpec

PAPER_BUDGET = 3_900_000  # 30 epochs of SQuAD 2.0
_PAPER_MODEL = {"qanet": "qanet_original", "bidaf": "bidaf"}


def run_name(state: SearchState, trial: Trial) -> str:
    name = trial.reference or assignments(trial.point)
    if trial.source is not None:
        return f"{trial.phase} {trial.source}, seed {trial.config.seed}: {name}"[:250]
    seed = f" seed={trial.config.seed}" if state.spec.grid else ""
    return f"{trial.id}: {name}{seed}"[:250]


def heading(state: SearchState) -> list[str]:
    return heading_of(state.spec, state.record.corpus, state.record.notices)


def heading_of(spec: SearchSpec, corpus: CorpusInfo, notices: list[str]) -> list[str]:
    return [
        f"Search {spec.name}, profile {spec.profile}. Data: {corpus.label}. Vectors: {corpus.vectors}.",
        *notices,
        *corpus.warnings(),
        *(f"{name} cannot change a score or a cost on a CPU, so no trial is spent on it." for name in spec.inert),
        _against_the_papers(spec),
        plans.plan_of(spec).describe(spec),
    ]


def _against_the_papers(spec: SearchSpec) -> str:
    """What the search fixes for all trials, where that is not as published."""
    own = {} if spec.space or not spec.references else next(iter(spec.references.values()))
    own = {name: each for name, each in own.items() if name in ("preset", "model.name")}
    model, preset = spec.model_of(own), spec.preset_name(own)
    if model not in _PAPER_MODEL:
        return f"The model is your own: {model}."
    paper = resolve({"preset": preset if preset in PAPER_PRESETS else _PAPER_MODEL[model]}).settings()
    ours = default_settings(model) | spec.presets.get(preset or "", {}) | spec.inherited | spec.shared
    differences = [
        f"{short(name)} {value(ours[name])} ({value(published)})"
        for name, published in paper.items()
        if name not in {*spec.space, "model.name", "budget", "epochs", "seed", "accumulation"}
        and ours[name] != published
    ]
    if spec.budget != PAPER_BUDGET:
        differences.append(f"budget {spec.budget:,} ({PAPER_BUDGET:,})")
    if not differences:
        return "Sizes and training are the papers'."
    return f"Unlike the papers (theirs in brackets): {', '.join(differences)}."


def placement(nodes: Sequence[Node], options: Options) -> str:
    request = packing.request_for(options)
    each = f"{request.cpus:g} core{'s' * (request.cpus != 1)}"
    if request.gpus:
        share = "a measured share" if options.gpus_per_trial == "auto" else f"{request.gpus:g}"
        each += f" and {share} of a GPU"
    return f"Hardware: {packing.describe(nodes)}. Up to {packing.slots(nodes, options)} at once, each on {each}."


def outcome_counts(state: SearchState, trials: list[Trial], live: bool) -> str:
    outcomes = Counter(state.outcome(trial, live) for trial in trials)
    return ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()) or "no trials yet"


def status_line(state: SearchState, live: bool) -> str:
    return f"The search is {state.status(live)}: {outcome_counts(state, state.trials, live)}.".replace(
        "is failed", "has failed"
    )
