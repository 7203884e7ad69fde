"""The leaderboard, a grid's means, the front and the winner."""

import statistics
from collections import Counter

from qa import metrics
from tuner import describe
from tuner.plans import ranking
from tuner.state import SearchState, Trial
from tuner.terminal.table import SCORES, cost_cells, score_cells, table

MAX_ROWS = 40
LAYER_DROPOUT_PAYS = 1_500_000  # examples, in Iyer's runs
_CRITERIA = {"f1": "F1", "nll": "dev NLL, since no F1 is clearly above that of always abstaining"}


def setting_columns(state: SearchState) -> dict[str, str]:
    """A heading for each searched setting: its last part, where that is unambiguous."""
    uses = Counter(map(describe.short, state.spec.space))
    taken = {"trial", "outcome", "examples", "note"}
    return {
        name: short if uses[short := describe.short(name)] == 1 and short not in taken else name
        for name in state.spec.space
    }


def identity_cells(state: SearchState, trial: Trial) -> dict[str, str]:
    searched = state.searched(trial)
    cells = {
        heading: describe.value(searched[name]) for name, heading in setting_columns(state).items() if name in searched
    }
    return {"trial": f"{trial.id} {trial.reference or ''}".strip()} | cells


def ranked(state: SearchState) -> list[Trial]:
    """Furthest first; scores are compared only among trials that got equally far."""
    return sorted(
        state.trials,
        key=lambda trial: (
            (-trial.latest.stop, ranking.quality(state, trial.latest)) if trial.latest else (0, (0, 0)),
            trial.id,
        ),
    )


def summary(state: SearchState, live: bool) -> list[str]:
    outcomes = Counter(state.outcome(trial, live) for trial in state.trials)
    counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
    sections = [
        [f"The search is {state.status(live)}: {counts or 'no trials yet'}.".replace("is failed", "has failed")],
        _leaderboard(state, live),
        _means(state) if state.spec.options.plan == "grid" else [],
        _front(state) if state.spec.options.objective == "tradeoff" else [],
        _speeds(state) if state.spec.options.time_alone == "all" else [],
        _verdict(state),
    ]
    return [line for section in sections if section for line in ["", *section]]


def _leaderboard(state: SearchState, live: bool) -> list[str]:
    rows = []
    for trial in ranked(state)[:MAX_ROWS]:
        row = identity_cells(state, trial) | {"outcome": state.outcome(trial, live)}
        if state.spec.options.plan == "grid":
            row["seed"] = str(trial.config.seed)
        if result := trial.latest:
            row |= score_cells(result.metrics) | cost_cells(result.metrics)
            row["examples"] = f"{result.stop:,}"
            row["floor"] = f"{state.record.questions[result.questions].floor:.2f}"
            row["train/s"] = f"{result.metrics[metrics.TRAIN_SPEED]:,.0f}"
            row["note"] = "abstains" if ranking.only_abstains(result) else ""
        rows.append(row)
    if not rows:
        return []
    columns = ["trial", *setting_columns(state).values(), "seed", "outcome", "examples", "floor", *SCORES]
    lines = table(rows, [*columns, "MFLOPs", "train/s", "note"])
    if len(state.trials) > MAX_ROWS:
        lines.append(f"... and {len(state.trials) - MAX_ROWS} more; `status --json` lists them all.")
    spec, questions = state.spec, state.record.questions
    scored = f"Scores are on {questions['selection'].count:,} dev questions"
    if len(spec.rungs) > 1:
        scored += f"; up to {spec.rungs[-2]:,} examples, on a fixed sample of {questions['sample'].count:,}"
    failures = [f"{trial.name} {trial.failure}: {trial.message}" for trial in state.trials if trial.failure]
    return [*lines, f"{scored}. The floor is the F1 of always abstaining.", *failures[:10]]


def _spread(values: list[float], form: str) -> str:
    mean = format(statistics.fmean(values), form)
    return f"{mean} ± {format(statistics.stdev(values), form)}" if len(values) > 1 else mean


def _means(state: SearchState) -> list[str]:
    groups: dict[tuple[str | None, str], list[Trial]] = {}
    for trial in sorted(state.reached[state.spec.budget], key=lambda trial: trial.id):
        groups.setdefault((trial.reference, str(trial.point)), []).append(trial)
    rows = []
    for (reference, _), trials in groups.items():
        results = [trial.results[state.spec.budget].metrics for trial in trials]
        row = identity_cells(state, trials[0]) | {"name": reference or "", "seeds": str(len(trials))}
        for label, (name, form) in SCORES.items():
            row[label] = _spread([each[name] for each in results], form) if name in results[0] else ""
        rows.append(row | cost_cells(results[0]) | {"parameters": f"{results[0][metrics.PARAMETERS]:,.0f}"})
    columns = ["name", *setting_columns(state).values(), "seeds", *SCORES, "MFLOPs", "parameters"]
    return ["Mean ± standard deviation over seeds:", *table(rows, columns)] if rows else []


def _alone_cells(trial: Trial) -> dict[str, str]:
    if not trial.alone or not trial.alone.metrics:
        return {}
    return {
        "train/s alone": f"{trial.alone.metrics[metrics.TRAIN_SPEED]:,.0f}",
        "infer/s alone": f"{trial.alone.metrics[metrics.EVAL_SPEED]:,.0f}",
        "on": trial.alone.device,
    }


def _front(state: SearchState) -> list[str]:
    rung, front = ranking.front(state)
    rows = [
        identity_cells(state, trial) | score_cells(measured) | cost_cells(measured) | _alone_cells(trial)
        for trial in front
        for measured in [trial.results[rung].metrics]
    ]
    columns = ["trial", *setting_columns(state).values(), *SCORES, "MFLOPs", "train/s alone", "infer/s alone", "on"]
    title = f"Quality/cost front, among the {len(ranking.standing(state, rung))} trials that reached {rung:,} examples:"
    return [title, *table(rows, columns)] if rows else []


def _speeds(state: SearchState) -> list[str]:
    rows = [identity_cells(state, trial) | cells for trial in state.trials if (cells := _alone_cells(trial))]
    columns = ["trial", *setting_columns(state).values(), "train/s alone", "infer/s alone", "on"]
    return ["Examples per second, with nothing else running:", *table(rows, columns)] if rows else []


def _verdict(state: SearchState) -> list[str]:
    winner, budget = ranking.winner(state), state.spec.budget
    if winner is None:
        return []
    finalists = state.reached[budget]
    settings = "" if winner.reference else f" ({describe.assignments(winner.point)})"
    lines = [
        f"{'Winner' if state.ended == 'finished' else 'Best so far'}: {winner.name}{settings}, of the {len(finalists)} "
        f"that reached {budget:,} examples, by {_CRITERIA[ranking.criterion(state, finalists, budget)]}."
    ]
    if ranking.only_abstains(winner.results[budget]):
        lines.append("It abstains on nearly every question, so it needs a larger budget to be of use.")
    rates = {getattr(trial.config.model, "layer_dropout", None) for trial in state.trials} - {None}
    if len(rates) > 1 and state.spec.rungs[0] < LAYER_DROPOUT_PAYS:
        lines.append(
            f"Layer dropout pays late: in Iyer's runs, after {LAYER_DROPOUT_PAYS:,} examples. "
            f"This search ranks it from {state.spec.rungs[0]:,} on, which may be too early."
        )
    return lines
