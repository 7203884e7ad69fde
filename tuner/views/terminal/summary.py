"""What a terminal shows of a search that has ended: its trials, its answer, and what to do next."""

from qa.scoring import names
from tuner.evidence import audit
from tuner.evidence.decision import decide
from tuner.evidence.findings import Findings
from tuner.evidence.readings import readings
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.views import advice, answer, confirmation, describe, paper, reasons, stages, tested, trial_tables, tuning
from tuner.views.table import alone_cells, table
from tuner.views.trial_tables import MAX_ROWS, identity_cells, setting_columns, tuned_columns


def summary(state: SearchState, live: bool) -> list[str]:
    sections = [
        [describe.status_line(state, live)],
        stages.history(state),
        _further(state, state.tuning, live, f"Tuning runs, which count in no score. {tuning.WHY_STOPPED}"),
        _leaderboard(state, live),
        describe.failures(state)[:10],
        _further(
            state,
            state.readings,
            live,
            "Reading runs, which only the comparison at a shared value or at equal cost uses:",
        ),
        _means(state) if state.spec.grid else [],
        _variants(state),
        _readings(state),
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
    lines = table(*trial_tables.leaderboard(state, live))
    if len(state.trials) > MAX_ROWS:
        lines.append(f"... and {len(state.trials) - MAX_ROWS} more; `status --json` lists them all.")
    floor = "The floor is the F1 of always abstaining."
    return [*lines, *trial_tables.legend(state), floor, *reasons.of_rungs(state)]


def _further(state: SearchState, runs: list[Trial], live: bool, title: str) -> list[str]:
    shown = trial_tables.by_value(runs)[:MAX_ROWS]
    rows = trial_tables.rows_of(state, shown, live)
    named = [rows[run.id] | {"run": rows[run.id]["trial"]} for run in shown]
    more = [f"... and {len(runs) - MAX_ROWS} more; `status --json` lists them all."] if len(runs) > MAX_ROWS else []
    return [title, *table(named, ["run", "outcome", "examples", "floor", *names.JUDGED]), *more] if runs else []


def _means(state: SearchState) -> list[str]:
    found = trial_tables.means(state)
    return ["Mean ± standard deviation over seeds:", *table(*found)] if found.rows else []


def _variants(state: SearchState) -> list[str]:
    """Where something is tuned, the readings give the differences in F1."""
    rows, columns = trial_tables.variants(state)
    rows = [row for row in rows if row["metric"] == "NLL" or not state.spec.tune]
    title = "Each named configuration minus the first, with 95% intervals."
    return (
        [title + tuning.untuned([each for each in state.trials if each.reference]), *table(rows, columns)]
        if rows
        else []
    )


def _readings(state: SearchState) -> list[str]:
    if not state.spec.tune or not readings(state):
        return []
    return ["The readings of each comparison:", *table(*paper.table(state)), *paper.notes(state)]


def _repeats(state: SearchState, live: bool) -> list[str]:
    if not (asked := state.confirmation):
        return []
    counts = describe.outcome_counts(state, [run for runs in state.repeats.values() for run in runs], live)
    total = sum(len(state.repeats[each]) + state.repeats_due(each) for each in asked.contenders)
    return [f"Confirmation, of {total} runs: {counts}."]


def _race(state: SearchState, live: bool) -> list[str]:
    rows = [
        identity_cells(state, run)
        | {"trial": run.name, "seed": str(run.config.seed), "outcome": state.outcome(run, live)}
        | names.cells(state.measured(run))
        for run in sorted(state.race, key=lambda run: run.source or 0)
        if run.target == state.spec.budget
    ]
    title = "The race, in which the contenders were trained again on fresh seeds:"
    return (
        [title, *table(rows[:MAX_ROWS], ["trial", *tuned_columns(state), "seed", "outcome", *names.JUDGED])]
        if rows
        else []
    )


def _front(state: SearchState) -> list[str]:
    rung, found = decide(state).front_rung, trial_tables.front(state)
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
    columns = ["trial", *setting_columns(state).values(), *trial_tables.ALONE, "on"]
    return ["Examples per second, with nothing else running:", *table(rows, columns)] if rows else []


def decision_lines(findings: Findings) -> list[str]:
    sections = []
    if not findings.state.confirming and (audited := audit.findings(findings.state)):
        sections.append(["How well each rung's order predicted the later one:", *(f"  {line}" for line in audited)])
    if comparison := findings.comparison:
        title = f"Mean ± SD over fresh seeds, on {answer.held_out(comparison)}:"
        rows, columns = confirmation.differences(comparison)
        sections.append([title, *table(*confirmation.scores(comparison, all_of_dev=False))])
        sections.append(table(*confirmation.costs(findings.state, comparison)))
        sections.append(table([row for row in rows if row["metric"] in ("F1", "NLL")], columns))
    sections.append(answer.in_full(findings))
    sections.append(tested.lines(findings))
    return [advice.completed(line, str(findings.folder)) for section in sections if section for line in ["", *section]]


def next_lines(findings: Findings) -> list[str]:
    steps = advice.next_steps(findings, str(findings.folder))
    return [line for purpose, command in steps for line in (f"  {purpose}:", f"    {command}")]
