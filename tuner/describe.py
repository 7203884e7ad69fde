"""A search and its trials in words, for the terminal and for MLflow."""

from qa.presets import PAPER_PRESETS
from qa.resolve import default_settings, resolve
from qa.settings import Settings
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


def run_name(state: SearchState, trial: Trial) -> str:
    seed = f" seed={trial.config.seed}" if state.spec.options.plan == "grid" else ""
    return f"{trial.id}: {trial.reference or assignments(trial.point)}{seed}"[:250]


def heading(state: SearchState) -> list[str]:
    spec, record = state.spec, state.record
    rungs = ", ".join(f"{rung:,}" for rung in spec.rungs)
    if spec.options.plan == "asha":
        plan = f"{spec.total_trials} trials, with rungs at {rungs} examples; 1 in {spec.options.eta} goes on from each."
    else:
        plan = f"{len(spec.grid)} configurations, {spec.options.seeds} seed(s) each, all trained on {rungs} examples."
    return [
        f"Search {spec.name}, profile {spec.profile}. Data: {record.corpus.label}. Vectors: {record.corpus.vectors}.",
        *record.notices,
        *record.corpus.warnings(),
        _against_the_papers(state),
        plan,
    ]


def _against_the_papers(state: SearchState) -> str:
    """What the search fixes for all trials, where that is not as published."""
    spec = state.spec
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
