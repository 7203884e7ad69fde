"""Writing `report.html`, one page that needs no other file, and the answers, tables and figures beside it."""

import time
from collections.abc import Sequence
from typing import Any

from qa.scoring import names
from qa.stored import listing
from qa.system.console import printable, warn
from tuner.evidence import audit, ranking
from tuner.evidence.decision import decide
from tuner.evidence.findings import Findings
from tuner.history.models import CONFIRMED
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.storage.folder import LocalFolder
from tuner.views import (
    advice,
    answer,
    confirmation,
    describe,
    earlier,
    paper,
    reasons,
    reproduce,
    stages,
    tested,
    trial_tables,
    tuning,
)
from tuner.views.report import answer_charts, answers, drawing, export, hardware, tuning_charts
from tuner.views.report.curves import curves
from tuner.views.report.document import Charts, render
from tuner.views.report.marks import Chart
from tuner.views.results import FIGURES, LISTING, REPORT, TABLES, edition
from tuner.views.table import Table

_OF_A_CONFIRMATION = [
    f"{CONFIRMED}/",
    f"{FIGURES}/intervals.pdf",
    *(f"{TABLES}/{name}.{suffix}" for name in ("held_out", "costs", "dev", "differences") for suffix in export.FORMATS),
]


def write_report(findings: Findings) -> None:
    folder, state = findings.folder, findings.state
    if not findings.comparison and not findings.live:
        earlier.set_aside(folder, state.confirmed_in, _OF_A_CONFIRMATION)
    tables, charts = _exported(findings), _charts(findings)
    for name, table in tables.items():
        for suffix, written in export.FORMATS.items():
            folder.write(f"{TABLES}/{name}.{suffix}", written(table).encode())
    method, notes = "", []
    if "paper" in tables:
        method, notes = paper.method(state), paper.notes(state) + paper.held_out_notes(findings)
        text = f"{method}\n\n{' '.join(notes)}".rstrip()
        folder.write(f"{TABLES}/method.txt", f"{printable(text)}\n".encode())
        folder.write(f"{TABLES}/method.tex", f"{export.latex_text(text)}\n".encode())
    figures = _figures(charts)
    for name, shown in figures.items():
        for suffix, data in drawing.files_of(shown, ["png", "pdf"] if name == "answer" else ["pdf"]).items():
            folder.write(f"{FIGURES}/{name}.{suffix}", data)
    facts = _facts(findings) | _runs(findings) | _answers(findings) | {"method": method, "notes": notes}
    labels = {trial.id: trial.label for trial in state.trials}
    folder.write(REPORT, render("page.html", charts, labels, tables=tables, figures=figures, **facts))


def _exported(findings: Findings) -> dict[str, Table]:
    tables = {"ablation": trial_tables.means(findings.state)} if findings.state.spec.grid else {}
    tables["variants"] = trial_tables.variants(findings.state)
    tables["tested"] = tested.table(findings)
    if findings.state.concluded:
        tables["paper"] = paper.table(findings.state, findings.tested)
    if comparison := findings.comparison:
        tables["held_out"] = confirmation.scores(comparison, all_of_dev=False)
        tables["costs"] = confirmation.costs(findings.state, comparison)
        tables["dev"] = confirmation.scores(comparison, all_of_dev=True)
        tables["differences"] = confirmation.differences(comparison)
    return {name: table for name, table in tables.items() if table.rows}


def _charts(findings: Findings) -> Charts:
    state, comparison = findings.state, findings.comparison
    found: dict[str, Sequence[Chart | None]] = {
        "front": [answer_charts.front(state, findings.recommended), *answer_charts.other_rungs(state)],
        "effects": answer_charts.effects(state),
        "heat_map": [answer_charts.heat_map(state)],
        "intervals": [answer_charts.differences(comparison)] if comparison else [],
        "tuning": tuning_charts.charts(state),
        "curves": curves(state),
        "timeline": [hardware.timeline(state)],
    }
    return {name: charts for name, group in found.items() if (charts := [each for each in group if each])}


def _figures(charts: Charts) -> Charts:
    """The first chart of each place, and each of tuning. The front and the effects make one picture of the answer."""
    figures = {name: group[:1] for name, group in charts.items()}
    figures |= {f"tuning-{number}": [chart] for number, chart in enumerate(charts.get("tuning", [])[1:], 2)}
    whole = [*figures.pop("front", []), *figures.pop("effects", [])]
    return ({"answer": whole} if whole else {}) | figures


def _facts(findings: Findings) -> dict[str, Any]:
    state, dev, decision = findings.state, findings.corpus.dev, decide(findings.state)
    folder, place = findings.folder, reproduce.place_of(findings.folder)
    on_all_of_dev = findings.comparison or (decision.trial and state.record.questions["selection"].count == len(dev))
    return {
        "state": state,
        "question": describe.QUESTION,
        "place": place,
        "is_local": isinstance(folder, LocalFolder),
        "status": describe.status_line(state, findings.live),
        "edition": edition(folder, state),
        "answer": answer.in_full(findings),
        "recommended": findings.recommended,
        "earlier": sorted(folder.list(earlier.EARLIER)),
        "stages": stages.history(state),
        "training": _training(findings),
        "steps": advice.next_steps(findings, place),
        "comparison": findings.comparison,
        "tested": tested.lines(findings),
        "before_confirming": answer.of_search(state) if findings.comparison else [],
        "held_out": answer.held_out(findings.comparison) if findings.comparison else None,
        "purpose": describe.purpose(state),
        "heading": describe.heading(state),
        "notices": describe.notices(state) + state.record.corpus.warnings(),
        "published": confirmation.published(dev) if on_all_of_dev else Table([], []),
        "splits": _splits(state),
        "noun": answer.searched_noun(state),
        "front_standings": decision.front_standings,
        "front": trial_tables.front(state),
        "front_ids": [each.trial.id for each in trial_tables.front_members(state)],
        "effect_lines": answer.effect_lines(state),
        "why_stopped": tuning.WHY_STOPPED,
        "tunes_by_loss": ranking.tunes_by_loss(state, state.spec.tuning_stops[-1]),
        "failures": describe.failures(state),
        "went_on": reasons.of_rungs(state),
        "legend": trial_tables.legend(state),
        "audit": audit.findings(state),
        "layer_dropout": audit.layer_dropout_warning(state),
        "saved": audit.examples_saved(state),
        "hardware": hardware.summary(state),
        "updated": time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(state.updated)),
        "search_command": reproduce.search_command(findings),
        "search_file": reproduce.search_file(state.spec),
    }


def _splits(state: SearchState) -> Table:
    rows = [
        {"split": name, "questions": f"{each.questions:,}", "unanswerable": f"{each.unanswerable:,}"}
        | {"passages": f"{each.passages:,}", "median tokens": f"{each.median_tokens:,}"}
        | {"tokens known %": f"{each.vector_coverage:.1f}", "offsets repaired": f"{each.repaired:,}"}
        | {"floor": f"{each.abstain_floor:.1f}", "F1 of the right spans": f"{each.ceiling_f1:.1f}"}
        for name, each in state.record.corpus.splits.items()
    ]
    return Table.of(rows)


def _training(findings: Findings) -> dict[str, str]:
    """The command that trains each model that the answer names, the recommended one first."""
    chosen, decision = findings.recommended, decide(findings.state)
    if chosen is None:
        return {}
    named = [decision.smallest, *([decision.best_searched, decision.smallest_searched] if chosen.reference else [])]
    others = [each.trial for each in named if each and each.trial is not chosen and not findings.comparison]
    commands = {trial.name: reproduce.train_command(findings, trial, f"model-{trial.id}") for trial in others}
    return {chosen.name: reproduce.train_command(findings, chosen)} | commands


def _runs(findings: Findings) -> dict[str, Any]:
    """Every run has a row, which its marks lead to. A row shows some columns, and the rest when it is opened."""
    state, settings = findings.state, trial_tables.setting_columns(findings.state).values()
    scores = [*names.JUDGED, names.SPEED]
    further = [*settings, "from", "seed", "floor", names.SPAN_F1, state.spec.objective.cost.unit, names.SHARED_SPEED]

    def listed(trials: list[Trial], columns: list[str]) -> dict[str, Any]:
        rows = trial_tables.rows_of(state, trials, findings.live)
        if trials is not state.trials:  # only the leaderboard is in order of merit
            rows = {run.id: rows[run.id] for run in trial_tables.by_value(trials)}
        more = [name for name in further if name not in columns]
        return {"found": Table.of([*rows.values()], [*columns, *more]), "ids": list(rows), "more": more}

    repeated = [
        "trial",
        *trial_tables.tuned_columns(state),
        "outcome",
        *(["examples"] if state.spec.earlier_budgets else []),
        *scores,
    ]
    confirming = [trial for trial in state.all_trials if trial.phase == "confirm"]  # the timeline leads to them all
    return {
        "leaderboard": listed(state.trials, trial_tables.leaderboard_columns(state)),
        "tuning_runs": listed([*state.tuning, *state.readings], ["trial", "outcome", "examples", "floor", *scores]),
        "race": listed(state.race, repeated),
        "repeats": listed(confirming, repeated),
    }


def _answers(findings: Findings) -> dict[str, Any]:
    """The questions themselves go to a page of their own, so that the report can be sent to anyone."""
    (models, lost), dev = answers.of_contenders(findings), findings.corpus.dev
    for line in lost:
        warn(f"warning: {line}")
    if models:
        summary = f"These are the dev questions that the search {findings.state.spec.name} chose by."
        findings.folder.write(LISTING, listing.page(models, dev, summary))
    breakdowns = answers.breakdowns(models, dev) if models else []
    return {"lost_answers": lost, "outcomes": answers.counts(models), "breakdowns": breakdowns, "listing": LISTING}
