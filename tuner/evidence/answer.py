"""A `Decision` in sentences, the same for the terminal, the report and MLflow."""

import math

from qa import metrics
from tuner.evidence.decision import Decision, decide
from tuner.evidence.effects import Effect
from tuner.evidence.intervals import Interval
from tuner.evidence.standings import FINALISTS, Candidate
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.spec import labels
from tuner.spec.options import MAX_RACE

SHORT_EPOCHS = 3
_MODELS = {"qanet": "QANet", "bidaf": "BiDAF", "transformer": "transformer"}


def searched_noun(state: SearchState) -> str:
    """What the trials other than references are, such as QANet."""
    names = {trial.config.model.name for trial in state.trials if trial.reference is None}
    if not names and not state.spec.space:
        return "model"
    return _MODELS.get(names.pop(), "searched model") if len(names) == 1 else "searched model"


def score_of(state: SearchState, candidate: Candidate) -> str:
    cost = state.spec.objective.cost.words(candidate.cost)
    return f"{candidate.f1.mean:.1f} F1, abstaining on {candidate.abstain_rate:.0f}% of questions, at {cost}"


def best_guess(state: SearchState) -> str | None:
    choice = decide(state).choice
    return f"Best guess so far: {choice.trial.label}, with {score_of(state, choice)}." if choice else None


def headline(state: SearchState) -> str:
    """Of a search in which a trial has finished."""
    decision, budget, floor = decide(state), state.spec.budget, state.record.questions["selection"].floor
    assert decision.choice is not None
    if decision.verdict == "none":
        return (
            f"No recommendation: after {budget:,} examples, no model is clearly above the {floor:.1f} F1 "
            "of always abstaining."
        )
    trial = decision.choice.trial
    trained = f"after {budget:,} examples" if trial.config.train else "without any training,"
    return (
        f"{advised(trial)}: {trained} it scores {score_of(state, decision.choice)}. "
        f"Always abstaining scores {floor:.1f}."
    )


def advised(trial: Trial) -> str:
    return f"Train {trial.label}" if trial.config.train else f"Use {trial.label} as it is"


def reasons(state: SearchState) -> list[str]:
    """How sure the choice is, and how small a model can be."""
    decision = decide(state)
    assert decision.choice is not None
    if decision.verdict == "none":
        basis = "the lowest dev NLL" if decision.criterion == "nll" else "the highest F1"
        return [f"{decision.choice.trial.label} has {basis}. A larger budget will tell more."]
    lost = [
        f"{each.trial.name} is ranked last, because {labels.count(each.lost, 'run')} of it failed in the race."
        for each in decision.standings.ranked
        if each.lost
    ]
    return [_sureness(state, decision), *_sizes(state, decision), *lost, *_short_budget(state)]


def _sureness(state: SearchState, decision: Decision) -> str:
    choice, rival, lead = decision.choice, decision.rival, decision.lead
    assert choice is not None
    if rival is None or lead is None or state.rule == 1 or math.isinf(lead.high):
        seeds = "one seed" if len(choice.runs) == 1 else f"{len(choice.runs)} seeds"
        alone = " No other configuration finished." * (rival is None)
        return f"Verdict: leading. This is a guess that rests on {seeds}, and on the questions that chose it.{alone}"
    basis = "In the race, on fresh seeds, its" if decision.standings.raced(choice, rival) else "Its"
    gap = f"{basis} difference from {rival.trial.label} is {interval_text(lead, 'F1')}."
    if decision.verdict == "clear":
        return f"Verdict: clear. It is ahead of every other configuration that finished. {gap}"
    if decision.verdict == "tied":
        margin = state.spec.objective.margin
        return f"Verdict: tied. The best models are within {margin:g} F1 of each other, and this is the cheapest. {gap}"
    return f"Verdict: leading. This is the best guess, but it is not proven. {gap}{_settling(state, decision)}"


def settling_option(state: SearchState) -> tuple[str, int, int] | None:
    """The option that would settle the verdict, its new value, and the runs that this adds."""
    seeds, options = decide(state).seeds_to_settle, state.spec.options
    if seeds is None or state.rule == 1:
        return None
    if state.spec.grid:
        seeds = max(seeds, options.seeds + 1)
        return "seeds", seeds, (seeds - options.seeds) * sum(state.spec.is_trained(own) for _, own in state.spec.grid)
    finalists = decide(state).standings.finalists()
    runs = max(FINALISTS, sum(max(0, seeds - len(each.fresh)) for each in finalists if each.trial.config.train))
    return "race", len(state.latest_race) + runs, runs


def _settling(state: SearchState, decision: Decision) -> str:
    if (option := settling_option(state)) is None:
        return ""
    name, value, runs = option
    if value > MAX_RACE:
        return f" Settling it would take more than {MAX_RACE} runs."
    speeds = [each.trial.examples_per_s for each in decision.standings.finalists() or decision.standings.ranked]
    speeds = [speed for speed in speeds if speed] or [math.inf]  # a model that is only scored has none
    minutes = runs * sum(state.spec.budget / speed for speed in speeds) / len(speeds) / 60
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

    lines = []
    if decision.smallest is choice:
        lines += [f"No cheaper model is estimated to be {within} of the best."] * bool(decision.rival)
    elif decision.smallest:
        lines.append(f"The smallest model {within} of the best is {named(decision.smallest)}.")
    if choice.trial.reference and best:
        lines.append(f"The best {noun} is {named(best)}.")
        if decision.smallest_searched is best:
            lines.append(f"No cheaper {noun} is estimated to be {within} of it.")
        elif decision.smallest_searched:
            lines.append(f"The smallest {noun} {within} of it is {named(decision.smallest_searched)}.")
    return lines


def _short_budget(state: SearchState) -> list[str]:
    train = state.record.corpus.splits.get("train")
    if train is None or (epochs := state.spec.budget / train.questions) >= SHORT_EPOCHS:
        return []
    return [f"The budget is {epochs:.2g} of an epoch. A short budget shows what learns fastest, not what ends best."]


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


def _effect_sentence(state: SearchState, f1: Effect, others: list[Effect]) -> str:
    change = f"{labels.short(f1.setting)} from {labels.value(f1.before)} to {labels.value(f1.after)}"
    if f1.examples < state.spec.budget:
        change += f" (after only {f1.examples:,} examples)"
    between = f"between {f1.change.low:+.1f} and {f1.change.high:+.1f} F1"
    if f1.change.clear:
        return f"{change}: {'adds' if f1.change.mean > 0 else 'costs'} {abs(f1.change.mean):.1f} F1, {between}."
    sentence = f"{change}: no clear effect, {between}"
    for each in others:
        if each.metric == metrics.NLL and each.after == f1.after and each.change.clear:
            direction = "improves" if each.change.mean < 0 else "worsens"
            sentence += f", but it {direction} the dev loss ({interval_text(each.change, 'NLL')})"
    return f"{sentence}."


def interval_text(interval: Interval, metric: str) -> str:
    mean, low, high = (format(value, "+.3f" if metric == "NLL" else "+.1f") for value in interval)
    return f"{mean} {metric}, 95% interval {low} to {high}"
