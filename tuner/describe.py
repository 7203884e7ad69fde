"""A search and its trials in words, for the terminal and for MLflow."""

from collections.abc import Sequence

from qa.data.summary import CorpusInfo
from qa.presets import PAPER_PRESETS
from qa.resolve import default_settings, resolve
from qa.settings import Settings
from tuner import packing
from tuner.packing import Node
from tuner.spec import Options, SearchSpec
from tuner.state import SearchState, Trial

PAPER_BUDGET = 3_900_000  # 30 epochs of SQuAD 2.0
_PAPER_MODEL = {"qanet": "qanet_original", "bidaf": "bidaf"}


def short(name: str) -> str:
    return {"model.name": "model", "optimizer.name": "optimizer"}.get(name) or name.rpartition(".")[2]


def value(setting: object) -> str:
    if isinstance(setting, bool):
        return "on" if setting else "off"
    return f"{setting:.4g}" if isinstance(setting, float) else str(setting)


def assignments(settings: Settings, separator: str = " ") -> str:
    return separator.join(f"{short(name)}={value(each)}" for name, each in settings.items())


def label(trial: Trial) -> str:
    """A reference's name is the user's own, and may be another preset's."""
    if trial.reference and trial.point in ({}, {"preset": trial.reference}):
        return trial.reference
    return f"{trial.name} ({assignments(trial.point)})"


def run_name(state: SearchState, trial: Trial) -> str:
    name = trial.reference or assignments(trial.point)
    if trial.source is not None:
        return f"confirm {trial.source}, seed {trial.config.seed}: {name}"[:250]
    seed = f" seed={trial.config.seed}" if state.spec.options.plan == "grid" else ""
    return f"{trial.id}: {name}{seed}"[:250]


def heading(state: SearchState) -> list[str]:
    return heading_of(state.spec, state.record.corpus, state.record.notices)


def heading_of(spec: SearchSpec, corpus: CorpusInfo, notices: list[str]) -> list[str]:
    rungs = ", ".join(f"{rung:,}" for rung in spec.rungs)
    if spec.options.plan == "asha":
        plan = f"{spec.total_trials} trials, with rungs at {rungs} examples; 1 in {spec.options.eta} goes on from each."
    else:
        plan = f"{len(spec.grid)} configurations, {spec.options.seeds} seed(s) each, all trained on {rungs} examples."
    return [
        f"Search {spec.name}, profile {spec.profile}. Data: {corpus.label}. Vectors: {corpus.vectors}.",
        *notices,
        *corpus.warnings(),
        _against_the_papers(spec),
        plan,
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
