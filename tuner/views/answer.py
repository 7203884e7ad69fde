"""A search's answer in sentences, the same for the terminal, the report and MLflow."""

import math
from statistics import fmean

from qa.scoring import metrics, names
from qa.system.errors import UserError
from tuner.evidence import ranking
from tuner.evidence.best_values import best_values, values_of
from tuner.evidence.comparison import Comparison
from tuner.evidence.decision import Decision, decide
from tuner.evidence.effects import Effect
from tuner.evidence.findings import Findings
from tuner.evidence.intervals import Interval
from tuner.evidence.readings import further_sides
from tuner.evidence.standings import CONTENDERS, Candidate
from tuner.history.predictions import load_predictions
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.spec import labels
from tuner.spec.options import MAX_RACE
from tuner.views import tuning
from tuner.views.best_model import run_for, stored_model
from tuner.views.table import doubt

_MODELS = {"qanet": "QANet", "bidaf": "BiDAF", "transformer": "transformer"}
TELLING_EPOCHS = 0.5  # from here on, the order of QANets foretold their last (docs/measurements.md#short-searches)


def searched_noun(state: SearchState) -> str:
    """What the trials other than references are, such as QANet."""
    models = {trial.config.model.name for trial in state.trials if trial.reference is None}
    if not models and not state.spec.space:
        return "model"
    return _MODELS.get(models.pop(), "searched model") if len(models) == 1 else "searched model"


def score_of(state: SearchState, candidate: Candidate) -> str:
    return (
        f"an {names.ESTIMATED_F1} of {candidate.f1.mean:.1f}, abstaining on {candidate.abstain_rate:.0f}% of "
        f"questions, at {state.spec.objective.cost.words(candidate.cost)}"
    )


def best_guess(state: SearchState) -> str | None:
    choice = decide(state).choice
    return f"Best guess so far: {choice.trial.label}, with {score_of(state, choice)}." if choice else None


def lines(findings: Findings) -> list[str]:
    """The choice, or why there is none to recommend. The reasons follow that first sentence."""
    state = findings.state
    if reason := _not_ready(findings):
        return [f"No recommendation: {reason}.", *filter(None, [None if state.concluded else best_guess(state)])]
    found = _of_confirmation(findings, findings.comparison) if findings.comparison else of_search(state)
    if state.confirmed_look and not findings.confirmed:
        found.append("The search has changed since it was confirmed, so this answer has not been.")
    if state.record.corpus.generated:
        found.append("The data is generated, so this says nothing about real questions.")
    return found


def in_full(findings: Findings) -> list[str]:
    """With what the score means, and where the trained model is. This reads the choice's answers."""
    first, *rest = lines(findings)
    return [first, *([_explained(findings)] if findings.recommended else []), *rest, *_stored(findings)]


def _explained(findings: Findings) -> str:
    state, choice = findings.state, findings.judged.choice
    assert choice is not None
    text = "F1 measures how far a model's answers overlap with the right ones."
    if choice.trial.config.train and findings.comparison:
        text += f" This is the mean over {len(choice.runs)} fresh seeds."
    elif choice.trial.config.train:
        text += " This is what a new run should score."
    floor = findings.comparison.floor if findings.comparison else state.record.questions["selection"].floor
    if state.record.corpus.abstains:
        text += (
            f" The choice abstains on {choice.abstain_rate:.0f}% of the questions, while "
            f"{floor:.0f}% have no answer. {_declined(findings)}"
        )
    return f"{text.rstrip()} It costs {state.spec.objective.cost.words(choice.cost)}."


def _declined(findings: Findings) -> str:
    state, choice = findings.state, decide(findings.state).choice
    assert choice is not None
    if findings.comparison:
        runs = [(run.held_out, run.threshold) for run in findings.comparison.choice.runs]
    else:
        thresholds = {run.id: run.results[state.spec.budget].threshold for run in choice.typical}
        try:
            dev = findings.corpus.dev
            runs = [(load_predictions(findings.folder, run, "dev", dev), at) for run, at in thresholds.items()]
        except UserError as error:  # no choice rests on these
            return f"How many answerable questions it declines is not known: {error}"
    declined = [not yes for each, at in runs for yes, gold in zip(each.answered(at), each.gold, strict=True) if gold]
    return f"It declines {fmean(declined):.0%} of the questions that do have an answer." if declined else ""


def _stored(findings: Findings) -> list[str]:
    if not (place := stored_model(findings)) or not (run := run_for(findings, place)):
        return []
    found = [f"{place}/ holds {run.name} as a trained model: its run on seed {run.config.seed}."]
    if ranking.only_abstains(run.results[findings.state.spec.budget]):
        found.append("It abstains on nearly every question, so it needs a larger budget to be of use.")
    return found


def _not_ready(findings: Findings) -> str | None:
    state = findings.state
    doing = "is still running" if findings.live else "was interrupted, and `python -m tuner {}` goes on with it"
    if not state.all_trials:
        return "the search is empty, as no trial has begun"
    if state.ended == "failed":
        return f"the search has failed, as no {'trial' if state.trials else 'tuning run'} finished"
    if not state.concluded:
        return f"the search {doing.format('resume')}"
    if state.confirmation_open:
        return f"the confirmation {doing.format('confirm')}"
    if findings.confirmed and not findings.comparison:
        return "the confirmation failed, as no model finished two runs"
    return None


def of_search(state: SearchState) -> list[str]:
    """The search's own answer, once a trial has finished."""
    decision, floor = decide(state), state.record.questions["selection"].floor
    choice, trained = decision.choice, f"after {state.spec.budget:,} examples"
    assert choice is not None
    compared = [each.trial for each in decision.standings.ranked]
    named = [choice, decision.rival, *decision.standings.front()]  # the other sampled trials matter too little to list
    checked = [
        each.trial for each in decision.standings.ranked if state.spec.grid or each.trial.reference or each in named
    ]
    tuned = tuning.lines(state, values_of(best_values(state, choice.trial)), checked)
    if decision.verdict == "none":
        return [*_no_recommendation(trained, floor, choice.trial, decision.criterion == "nll", compared), *tuned]
    basis = trained if choice.trial.config.train else "without any training"
    opening = _opening(choice.trial, names.ESTIMATED_F1, choice.f1.mean, basis, floor)
    if decision.rival is None or decision.lead is None or math.isinf(decision.lead.high):
        seeds = "one seed" if len(choice.runs) == 1 else f"{len(choice.runs)} seeds"
        sureness = f"Verdict: leading. This is a guess that rests on {seeds}, and on the questions that chose it."
        sureness += "" if decision.rival else " No other configuration finished."
        sureness += tuning.untuned(compared)
    else:
        basis = "In the race, on fresh seeds, its" if decision.standings.raced(choice, decision.rival) else "Its"
        sureness = _sureness(state, decision, basis) + tuning.untuned(compared) + _settling(state, decision)
    lost = [_lost(each.trial, each.lost, "race") for each in decision.standings.ranked if each.lost]
    return [
        opening,
        sureness,
        *tuned,
        *_sizes(state, decision),
        *lost,
        *_short_budget(state),
    ]


def _of_confirmation(findings: Findings, comparison: Comparison) -> list[str]:
    state, choice, scored = findings.state, comparison.choice, f"on {held_out(comparison)}"
    compared = [each.trial for each in comparison.contenders]
    notes = tuning.lines(state, tuning.values_for(findings, choice.trial), compared)
    notes += [f"{trial.name} is left out: fewer than two of its runs finished." for trial in comparison.left_out]
    notes += [_lost(each.trial, each.lost, "confirmation") for each in comparison.contenders if each.lost]
    if comparison.verdict == "none":
        return [
            *_no_recommendation(scored, comparison.floor, choice.trial, comparison.metric == "NLL", compared),
            *notes,
        ]
    sureness = _sureness(state, comparison, "On those questions, its") + tuning.untuned(compared)
    opening = _opening(choice.trial, names.F1, choice.mean(names.F1), scored, comparison.floor)
    return [opening, sureness, *notes, *_short_budget(state)]


def held_out(comparison: Comparison) -> str:
    """The questions of a confirmation. Each look at them may have steered the search that followed it."""
    return f"{len(comparison.paragraphs):,} {comparison.questions} (look {comparison.look} at them)"


def _opening(trial: Trial, name: str, f1: float, basis: str, floor: float) -> str:
    sentence = f"The choice is {trial.label}, with an {name} of {f1:.1f} out of 100 {basis}."
    return f"{sentence} Always abstaining scores {floor:.1f}." if floor else sentence


def _no_recommendation(basis: str, floor: float, first: Trial, by_nll: bool, compared: list[Trial]) -> list[str]:
    best = "lowest NLL" if by_nll else "highest F1"
    return [
        f"No recommendation: {basis}, no model is clearly above the {floor:.1f} F1 of always abstaining.",
        f"{first.label} has the {best}.{tuning.untuned(compared)} A larger budget will tell more.",
    ]


def _lost(trial: Trial, runs: int, where: str) -> str:
    return f"{trial.name} is ranked last, because {labels.count(runs, 'run')} of it failed in the {where}."


def _sureness(state: SearchState, judged: Decision | Comparison, basis: str) -> str:
    if judged.rival is None or judged.lead is None:
        return "Verdict: leading. No other model could be compared with it."
    margin = state.spec.objective.margin
    meaning = {
        "clear": "It is ahead of every other configuration that was compared.",
        "tied": f"The best models are within {margin:g} F1 of each other, and this is the cheapest.",
        "leading": "This is the best guess, but it is not proven.",
    }
    gap = f"{basis} difference from {judged.rival.trial.label} is {interval_text(judged.lead, 'F1')}."
    return f"Verdict: {judged.verdict}. {meaning[judged.verdict]} {gap}"


def settling_option(state: SearchState) -> tuple[str, int, int] | None:
    """The option that would settle the verdict, its new value, and the runs that this adds."""
    seeds, options = decide(state).seeds_to_settle, state.spec.options
    if seeds is None:
        return None
    if state.spec.grid:
        seeds = max(seeds, options.seeds + 1)
        return "seeds", seeds, (seeds - options.seeds) * len(_runs_of_a_seed(state))
    contenders = decide(state).standings.contenders()
    runs = max(CONTENDERS, sum(max(0, seeds - len(each.fresh)) for each in contenders if each.trial.config.train))
    return "race", len(state.latest_race) + runs, runs


def _runs_of_a_seed(state: SearchState) -> list[int]:
    """The examples of each run that one more seed adds to a grid, those of its readings included."""
    further = {(side.candidate, str(side.values), side.examples): side.examples for side in further_sides(state)}
    return [*(state.spec.budget for _, own in state.spec.grid if state.spec.is_trained(own)), *further.values()]


def _settling(state: SearchState, decision: Decision) -> str:
    if (option := settling_option(state)) is None:
        return ""
    name, value, runs = option
    if value > MAX_RACE:
        return f" Settling it would take more than {MAX_RACE} runs."
    speeds = [each.trial.examples_per_s for each in decision.standings.contenders() or decision.standings.ranked]
    speeds = [speed for speed in speeds if speed] or [math.inf]  # a model that is only scored has none
    examples = fmean(_runs_of_a_seed(state) or [state.spec.budget])
    minutes = runs * sum(examples / speed for speed in speeds) / len(speeds) / 60
    return (
        f" Settling it would take about {runs} more runs, or {labels.count(math.ceil(minutes), 'minute')} of training "
        f"in all: resume with `--set {name}={value}`."
    )


def _sizes(state: SearchState, decision: Decision) -> list[str]:
    choice, best, noun = decision.choice, decision.best_searched, searched_noun(state)
    assert choice is not None
    within = f"within {state.spec.objective.margin:g} F1"

    def named(candidate: Candidate) -> str:
        return f"{candidate.trial.label}, with {score_of(state, candidate)}"

    found = []
    if decision.smallest is choice:
        if decision.rival:
            found.append(f"No cheaper model is estimated to be {within} of the best.")
    elif decision.smallest:
        found.append(f"The smallest model {within} of the best is {named(decision.smallest)}.")
    if choice.trial.reference and best:
        found.append(f"The best {noun} is {named(best)}.")
        if decision.smallest_searched is best:
            found.append(f"No cheaper {noun} is estimated to be {within} of it.")
        elif decision.smallest_searched:
            found.append(f"The smallest {noun} {within} of it is {named(decision.smallest_searched)}.")
    return found


def _short_budget(state: SearchState) -> list[str]:
    if not 0 < (epochs := ranking.epochs(state, state.spec.budget)) < ranking.SHORT_EPOCHS:
        return []
    length = f"{epochs:.2g}"
    length += " of an epoch" if float(length) < 1 else " epoch" if float(length) == 1 else " epochs"
    budget = f"The budget is {length}, or {state.spec.budget:,} examples."
    if round(epochs, 2) < TELLING_EPOCHS:
        return [
            f"{budget} That shows only what learns fastest. On SQuAD, so short a search chose too small a model, so "
            "train for at least half an epoch before you choose a size."
        ]
    return [f"{budget} That shows what leads this early. Longer training may favour a larger model."]


def effect_lines(state: SearchState) -> list[str]:
    """One sentence for each setting, at the highest rung that has an effect for it."""
    found: dict[str, list[Effect]] = {}
    for effect in decide(state).effects:
        own = found.setdefault(effect.setting, [])
        if not own or own[0].examples == effect.examples:
            own.append(effect)
    return [
        _effect_sentence(state, effect, own)
        for name in state.spec.varied
        for own in [found.get(name, [])]
        for effect in own
        if effect.metric != metrics.NLL
    ]


def margin_for(state: SearchState, effect: Effect) -> float:
    """All models score alike early on, and at the floor, so that shows no effect to be small."""
    finished = [trial.results[state.spec.budget] for trial in state.reached[state.spec.budget] if not trial.reference]
    is_telling = effect.examples == state.spec.budget and any(ranking.clears_floor(state, each) for each in finished)
    return state.spec.objective.margin if is_telling and effect.metric != metrics.NLL else 0.0


def _effect_sentence(state: SearchState, f1: Effect, others: list[Effect]) -> str:
    change = f"{labels.short(f1.setting)} from {labels.value(f1.before)} to {labels.value(f1.after)}"
    if f1.examples < state.spec.budget:
        change += f" (after only {f1.examples:,} examples)"
    between = f"between {f1.change.low:+.1f} and {f1.change.high:+.1f} F1{tuning.effects_basis(state, f1.setting)}"
    if f1.change.clear:
        return f"{change}: {'adds' if f1.change.mean > 0 else 'costs'} {abs(f1.change.mean):.1f} F1, {between}."
    sentence = f"{change}: {doubt(f1.change, margin_for(state, f1))}, anywhere {between}"
    for each in others:
        if each.metric == metrics.NLL and each.after == f1.after and each.change.clear:
            direction = "improves" if each.change.mean < 0 else "worsens"
            sentence += f", but it {direction} NLL, the dev loss ({interval_text(each.change, names.NLL)})"
    return f"{sentence}."


def interval_text(interval: Interval, metric: str) -> str:
    mean, low, high = (format(value, "+.3f" if metric == "NLL" else "+.1f") for value in interval)
    return f"{mean} {metric}, 95% interval {low} to {high}"
