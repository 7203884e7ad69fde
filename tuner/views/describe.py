"""A search and its trials in words, for the terminal, the report and MLflow."""

from collections import Counter
from collections.abc import Sequence

from qa.config.presets import PAPER_PRESETS
from qa.config.resolve import brings_weights, resolve
from qa.data.corpus import CorpusInfo
from tuner import plans
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.scheduling import packing
from tuner.scheduling.packing import Node
from tuner.spec.labels import assignments, count, listed, short, value
from tuner.spec.options import Options
from tuner.spec.search_spec import SearchSpec
from tuner.spec.space import Parameter
from tuner.views import tuning
from tuner.views.answer import searched_noun

QUESTION = "Which reading-comprehension model is worth training?"
PAPER_BUDGET = 3_900_000  # 30 epochs of SQuAD 2.0
RUNS = {  # what a run of each phase is called
    "search": "trial",
    "tune": "tuning run",
    "shared": "reading run",
    "equal_cost": "reading run",
    "race": "race run",
    "confirm": "confirmation run",
}
_PAPER_MODEL = {"qanet": "qanet_original", "bidaf": "bidaf"}


def name_of(state: SearchState, trial: Trial) -> str:
    """A run's name in every view. Runs that would share a name are told apart by their seeds."""
    if trial.phase == "tune":
        return f"tuning {tuning.configuration(trial)} ({assignments(trial.tuned)})"
    if trial.phase in tuning.READINGS:
        reading = f"shared {assignments(trial.tuned)}" if trial.phase == "shared" else "equal cost"
        return f"{tuning.configuration(trial)} on seed {trial.config.seed} ({reading})"
    shared = trial.phase != "search" or (trial.reference and state.spec.options.seeds > 1)
    return f"{trial.name} on seed {trial.config.seed}" if shared else trial.name


def models(state: SearchState) -> str:
    """What the trials are, such as QANets."""
    return f"{searched_noun(state)}s"


def purpose(state: SearchState) -> str:
    """What the search does, for someone who did not run it."""
    spec, corpus = state.spec, state.record.corpus
    references = listed(list(spec.references))
    if not spec.space:
        compared = f"these models: {references}"
    else:
        compared = f"{models(state)} that differ in {listed([*map(short, spec.varied)])}"
        compared += f". It sets {references} beside them, for reference" if references else ""
    return (
        f"This search compares {compared}. Each model learns to mark the answer to a question in a passage"
        f"{', or to abstain if the passage has none' if corpus.abstains else ''}. "
        f"The data is {corpus.label}, and the word vectors are {corpus.vectors}."
    ).replace("the word vectors are none", "there are no pretrained word vectors")


def values(parameter: Parameter) -> str:
    if parameter.choice:
        return listed([*map(value, parameter.choice)])
    return "from {} to {}".format(*map(value, parameter.bounds))


def notices(state: SearchState) -> list[str]:
    """Those that the search began with. The one about the warm-up names a budget, so it is worked out anew."""
    if not state.stages or not state.trials:
        return state.record.notices
    slowest = max((trial.config.optimizer for trial in state.trials), key=lambda each: each.warmup)
    lasting = [line for line in state.record.notices if not line.startswith("optimizer.warmup ")]
    return lasting + slowest.warmup_warning(state.spec.budget)


def heading(state: SearchState) -> list[str]:
    return heading_of(state.spec, state.record.corpus, notices(state))


def heading_of(spec: SearchSpec, corpus: CorpusInfo, notices: list[str]) -> list[str]:
    scored = [name for name, own in spec.references.items() if not spec.is_trained(own)]
    return [
        f"Search {spec.name}, profile {spec.profile}. Data: {corpus.label}. Vectors: {corpus.vectors}.",
        *notices,
        *corpus.warnings(),
        *(f"{name} cannot change a score or a cost on a CPU, so no trial is spent on it." for name in spec.inert),
        _against_the_papers(spec),
        f"{plans.plan_of(spec).describe(spec)} {tuning.plan(spec)}".rstrip(),
        *([f"Scored without training: {listed(scored)}."] if scored else []),
    ]


def _against_the_papers(spec: SearchSpec) -> str:
    """What the search fixes for all trials, where that is not as published."""
    own = {} if spec.space or not spec.references else next(iter(spec.references.values()))
    own = {name: each for name, each in own.items() if name in ("preset", "model.name")}
    model, preset = spec.model_of(own), spec.preset_name(own)
    if start := spec.start_of(own):
        return f"Trials start from {start}, unless a reference has weights of its own."
    if model not in _PAPER_MODEL:
        return "Trials start from pretrained weights." if brings_weights(model) else f"The model is your own: {model}."
    paper = resolve({"preset": preset if preset in PAPER_PRESETS else _PAPER_MODEL[model]}).settings()
    tuned = spec.tuned_for(own if spec.space else next(iter(spec.references.values()), {}))
    ours = spec.settings_at(own) | dict.fromkeys(tuned, "tuned")
    varied = spec.space or {name for each in spec.references.values() for name in each if name not in tuned}
    differences = [
        f"{short(name)} {value(ours[name])} ({value(published)})"
        for name, published in paper.items()
        if name not in {*varied, "model.name", "budget", "epochs", "seed", "accumulation"}
        and ours.get(name, published) != published
    ]
    if spec.budget != PAPER_BUDGET:
        differences.append(f"budget {spec.budget:,} ({PAPER_BUDGET:,})")
    if not differences:
        return "Sizes and training are the papers'."
    return f"Unlike the papers (theirs in brackets): {', '.join(differences)}."


def placement(nodes: Sequence[Node], options: Options) -> str:
    request = packing.request_for(options)
    each = f"{request.cpus:g} core{'' if request.cpus == 1 else 's'}"
    if request.gpus:
        share = "a measured share" if options.gpus_per_trial == "auto" else f"{request.gpus:g}"
        each += f" and {share} of a GPU"
    return f"Hardware: {packing.describe(nodes)}. Up to {packing.slots(nodes, options)} at once, each on {each}."


def outcome_counts(state: SearchState, trials: list[Trial], live: bool) -> str:
    outcomes = Counter(state.outcome(trial, live) for trial in trials)
    return ", ".join(f"{number} {outcome}" for outcome, number in outcomes.most_common()) or "no trials yet"


def status_line(state: SearchState, live: bool) -> str:
    status = state.status(live)
    line = f"The search {'has' if status == 'failed' else 'is'} {status}: {outcome_counts(state, state.trials, live)}."
    others = {"Tuning runs": state.tuning, "Reading runs": state.readings}
    return line + "".join(f" {name}: {outcome_counts(state, runs, live)}." for name, runs in others.items() if runs)


def failures(state: SearchState) -> list[str]:
    """Of the trials first, and then of all other runs."""
    failed = sorted((run for run in state.all_trials if run.failure), key=lambda run: run.phase != "search")
    return [f"{name_of(state, run)} {run.failure}: {run.message}" for run in failed]


def effort(state: SearchState) -> str:
    """All that was trained, as a clause."""
    runs = [run for run in state.all_trials if run.periods or run.results]
    kinds = [count(number, kind) for kind, number in Counter(RUNS[run.phase] for run in runs).items()]
    return f"{listed(kinds)} trained on {sum(run.examples for run in runs if run.config.train):,} examples"
