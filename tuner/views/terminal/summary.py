"""What a terminal shows of a search that has ended, and what `status` shows."""

from tuner.evidence import audit
from tuner.evidence.decision import decide
from tuner.history.state import SearchState
from tuner.views import answer, describe, glossary, stages
from tuner.views.table import SCORES, alone_cells, score_cells, table
from tuner.views.trial_tables import (
    ALONE,
    MAX_ROWS,
    front,
    identity_cells,
    leaderboard,
    means,
    setting_columns,
    variants,
)


def summary(state: SearchState, live: bool) -> list[str]:
    sections = [
        [describe.status_line(state, live)],
        stages.history(state),
        _leaderboard(state, live),
        _means(state) if state.spec.grid else [],
        _variants(state),
        _race(state, live),
        _front(state) if state.spec.objective.tradeoff else [],
        _speeds(state) if state.spec.options.time_alone == "all" else [],
        _effects(state),
        audit.layer_dropout_warning(state),
        _repeats(state, live),
    ]
    return [line for section in sections if section for line in ["", *section]]


def _leaderboard(state: SearchState, live: bool) -> list[str]:
    if not state.trials:
        return []
    lines = table(*leaderboard(state, live))
    if len(state.trials) > MAX_ROWS:
        lines.append(f"... and {len(state.trials) - MAX_ROWS} more; `status --json` lists them all.")
    spec, questions = state.spec, state.record.questions
    scored = f"Scores are on {questions['selection'].count:,} dev questions"
    if spec.sampled_until:
        scored += f"; up to {spec.sampled_until:,} examples, on a fixed sample of {questions['sample'].count:,}"
    failures = [f"{trial.name} {trial.failure}: {trial.message}" for trial in state.trials if trial.failure]
    legend = "The floor is the F1 of always abstaining. "
    legend += "Fitted F1 uses a no-answer threshold that was fitted on other paragraphs."
    return [*lines, f"{scored}.", legend, f"Speed is {glossary.SPEED}", *failures[:10]]


def _means(state: SearchState) -> list[str]:
    found = means(state)
    return ["Mean ± standard deviation over seeds:", *table(*found)] if found.rows else []


def _variants(state: SearchState) -> list[str]:
    found = variants(state)
    return ["Each named configuration minus the first, with 95% intervals:", *table(*found)] if found.rows else []


def _repeats(state: SearchState, live: bool) -> list[str]:
    if not (asked := state.confirmation):
        return []
    counts = describe.outcome_counts(state, [run for runs in state.repeats.values() for run in runs], live)
    total = sum(len(state.repeats[each]) + state.repeats_due(each) for each in asked.contenders)
    return [f"Confirmation, of {total} runs: {counts}."]


def _race(state: SearchState, live: bool) -> list[str]:
    rows = [
        {"trial": run.name, "seed": str(run.config.seed), "outcome": state.outcome(run, live)}
        | score_cells(state.measured(run))
        for run in sorted(state.race, key=lambda run: run.source or 0)
        if run.target == state.spec.budget
    ]
    title = "The race, in which the contenders were trained again on fresh seeds:"
    return [title, *table(rows[:MAX_ROWS], ["trial", "seed", "outcome", *SCORES])] if rows else []


def _front(state: SearchState) -> list[str]:
    rung, found = decide(state).front_rung, front(state)
    title = f"The front after {rung:,} examples: no other {answer.searched_noun(state)} is both better and cheaper."
    beside = any(trial.reference for trial in state.reached[rung]) and state.spec.space
    if beside:
        title += " The references follow it."
    return [title, *table(*found)] if found.rows else []


def _effects(state: SearchState) -> list[str]:
    lines = [f"  {line}" for line in answer.effect_lines(state)]
    title = f"What each setting does after {state.spec.budget:,} examples, with 95% intervals:"
    return [title, *lines] if lines else []


def _speeds(state: SearchState) -> list[str]:
    rows = [identity_cells(state, trial) | cells for trial in state.trials if (cells := alone_cells(trial.alone))]
    columns = ["trial", *setting_columns(state).values(), *ALONE, "on"]
    return ["Examples per second, with nothing else running:", *table(rows, columns)] if rows else []
