"""The leaderboard, a grid's means, the front and the winner."""

from collections import Counter

from qa import metrics
from tuner import describe
from tuner.analysis import audit
from tuner.plans import ranking
from tuner.state import SearchState, Trial
from tuner.terminal.table import SCORES, Table, alone_cells, cost_cells, score_cells, spread, table

MAX_ROWS = 40
ALONE = ("train/s alone", "infer/s alone")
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
    return {"trial": f"{trial.id} {trial.name if trial.reference or trial.source is not None else ''}".strip()} | cells


def _counts(state: SearchState, trials: list[Trial], live: bool) -> str:
    outcomes = Counter(state.outcome(trial, live) for trial in trials)
    return ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()) or "no trials yet"


def status_line(state: SearchState, live: bool) -> str:
    return f"The search is {state.status(live)}: {_counts(state, state.trials, live)}.".replace(
        "is failed", "has failed"
    )


def summary(state: SearchState, live: bool) -> list[str]:
    sections = [
        [status_line(state, live)],
        _leaderboard(state, live),
        _means(state) if state.spec.options.plan == "grid" else [],
        _front(state) if state.spec.options.objective == "tradeoff" else [],
        _speeds(state) if state.spec.options.time_alone == "all" else [],
        _verdict(state),
        _repeats(state, live),
    ]
    return [line for section in sections if section for line in ["", *section]]


def leaderboard(state: SearchState, live: bool) -> Table:
    rows = []
    for trial in ranking.furthest_first(state)[:MAX_ROWS]:
        row = identity_cells(state, trial) | {"outcome": state.outcome(trial, live)}
        if state.spec.options.plan == "grid":
            row["seed"] = str(trial.config.seed)
        if result := trial.latest:
            row |= score_cells(result.metrics) | cost_cells(result.metrics)
            row["examples"] = f"{result.stop:,}"
            row["floor"] = f"{state.record.questions[result.questions].floor:.2f}"
            row["train/s"] = f"{result.metrics[metrics.TRAIN_SPEED]:,.0f}"
            notes = {"abstains": ranking.only_abstains(result), "audited": trial.audited_from}
            row["note"] = ", ".join(note for note, holds in notes.items() if holds)
        rows.append(row)
    columns = ["trial", *setting_columns(state).values(), "seed", "outcome", "examples", "floor", *SCORES]
    return Table.of(rows, [*columns, "MFLOPs", "train/s", "note"])


def _leaderboard(state: SearchState, live: bool) -> list[str]:
    if not state.trials:
        return []
    lines = table(*leaderboard(state, live))
    if len(state.trials) > MAX_ROWS:
        lines.append(f"... and {len(state.trials) - MAX_ROWS} more; `status --json` lists them all.")
    spec, questions = state.spec, state.record.questions
    scored = f"Scores are on {questions['selection'].count:,} dev questions"
    if len(spec.rungs) > 1:
        scored += f"; up to {spec.rungs[-2]:,} examples, on a fixed sample of {questions['sample'].count:,}"
    failures = [f"{trial.name} {trial.failure}: {trial.message}" for trial in state.trials if trial.failure]
    return [*lines, f"{scored}. The floor is the F1 of always abstaining.", *failures[:10]]


def means(state: SearchState) -> Table:
    """A grid's ablation table."""
    rows = []
    for trials in ranking.groups(state):
        results = [trial.results[state.spec.budget].metrics for trial in trials]
        row = identity_cells(state, trials[0]) | {"name": trials[0].reference or "", "seeds": str(len(trials))}
        for label, (name, form) in SCORES.items():
            row[label] = spread([each[name] for each in results], form) if name in results[0] else ""
        row |= cost_cells(results[0]) | {"parameters": f"{results[0][metrics.PARAMETERS]:,.0f}"}
        rows.append(row | alone_cells(trials[0].alone))
    columns = ["name", *setting_columns(state).values(), "seeds", *SCORES, "MFLOPs", "parameters", *ALONE]
    return Table.of(rows, columns)


def _means(state: SearchState) -> list[str]:
    found = means(state)
    return ["Mean ± standard deviation over seeds:", *table(*found)] if found.rows else []


def _repeats(state: SearchState, live: bool) -> list[str]:
    if not (asked := state.confirmation):
        return []
    counts = _counts(state, [trial for trial in state.all_trials if trial.source is not None], live)
    return [f"Confirmation, of {len(asked.contenders) * asked.seeds} runs: {counts}. `tuner report` has its results."]


def front(state: SearchState) -> Table:
    rung, trials = ranking.front(state)
    rows = [
        identity_cells(state, trial) | score_cells(measured) | cost_cells(measured) | alone_cells(trial.alone)
        for trial in trials
        for measured in [trial.results[rung].metrics]
    ]
    return Table.of(rows, ["trial", *setting_columns(state).values(), *SCORES, "MFLOPs", *ALONE, "on"])


def _front(state: SearchState) -> list[str]:
    rung, found = ranking.front(state)[0], front(state)
    title = f"Quality/cost front, among the {len(ranking.standing(state, rung))} trials that reached {rung:,} examples:"
    return [title, *table(*found)] if found.rows else []


def _speeds(state: SearchState) -> list[str]:
    rows = [identity_cells(state, trial) | cells for trial in state.trials if (cells := alone_cells(trial.alone))]
    columns = ["trial", *setting_columns(state).values(), *ALONE, "on"]
    return ["Examples per second, with nothing else running:", *table(rows, columns)] if rows else []


def _verdict(state: SearchState) -> list[str]:
    winner, budget = ranking.winner(state), state.spec.budget
    if winner is None:
        return []
    finalists = state.reached[budget]
    lines = [
        f"{'Winner' if state.concluded else 'Best so far'}: {describe.label(winner)}, of the {len(finalists)} "
        f"that reached {budget:,} examples, by {_CRITERIA[ranking.criterion(state, finalists, budget)]}."
    ]
    if ranking.only_abstains(winner.results[budget]):
        lines.append("It abstains on nearly every question, so it needs a larger budget to be of use.")
    return lines + audit.layer_dropout_warning(state)
