"""Writing `report.html`, one page that needs no other file, and the tables beside it."""

import re
import time
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup, escape

from qa.console import printable, warn
from qa.errors import UserError
from tuner.evidence import audit, ranking
from tuner.evidence.decision import decide
from tuner.evidence.findings import Findings
from tuner.history.predictions import load_predictions
from tuner.history.state import SearchState
from tuner.storage.folder import Folder
from tuner.views import confirmation, describe, reproduce, trial_tables
from tuner.views.report import answers, charts, drawing, export
from tuner.views.results import REPORT
from tuner.views.table import Table, duration

TABLES = "tables"
MAX_ANSWERING = 4


def write_report(folder: Folder, state: SearchState, live: bool) -> Findings:
    findings = Findings.of(folder, state, live)
    tables = _exported(findings)
    for name, table in tables.items():
        for suffix, written in export.FORMATS.items():
            folder.write(f"{TABLES}/{name}.{suffix}", written(table).encode())
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, finalize=_shown)
    environment.filters["with_code"] = _with_code
    page = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    html = page.render(
        tables=tables, export=export, **_facts(findings), **_charts(findings), **_answers(folder, findings)
    )
    folder.write(REPORT, html.encode(errors="backslashreplace"))
    return findings


def _shown(value: object) -> object:
    return printable(value) if type(value) is str else value


def _with_code(text: str) -> Markup:
    """A sentence written for the terminal, with its `commands` set as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(printable(text)))))


def _exported(findings: Findings) -> dict[str, Table]:
    tables = {"ablation": trial_tables.means(findings.state)} if findings.state.spec.grid else {}
    if comparison := findings.comparison:
        tables["held_out"] = confirmation.scores(comparison, all_of_dev=False)
        tables["costs"] = confirmation.costs(comparison)
        tables["dev"] = confirmation.scores(comparison, all_of_dev=True)
        tables["differences"] = confirmation.differences(comparison)
    return {name: table for name, table in tables.items() if table.rows}


def _facts(findings: Findings) -> dict[str, Any]:
    state, chosen, dev = findings.state, findings.recommendation.trial, findings.corpus.dev
    on_all_of_dev = findings.comparison or (
        decide(state).trial and state.record.questions["selection"].count == len(dev)
    )
    return {
        "state": state,
        "status": describe.status_line(state, findings.live),
        "recommendation": findings.recommendation,
        "comparison": findings.comparison,
        "heading": describe.heading(state),
        "leaderboard": trial_tables.leaderboard(state, findings.live),
        "published": confirmation.published(dev) if on_all_of_dev else Table([], []),
        "front_rung": decide(state).front_rung,
        "front": trial_tables.front(state),
        "fullest_rung": charts.fullest_rung(state),
        "audit": audit.findings(state),
        "layer_dropout": audit.layer_dropout_warning(state),
        "saved": audit.examples_saved(state),
        "worked": duration(state.clock),
        "updated": time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(state.updated)),
        "search_command": reproduce.search_command(state.record, state.spec),
        "train_command": chosen and reproduce.train_command(state.record, chosen),
        "search_file": reproduce.search_file(state.spec),
    }


def _charts(findings: Findings) -> dict[str, Any]:
    state = findings.state
    with drawing.style():
        figures = {
            "intervals": findings.comparison and charts.intervals(findings.comparison),
            "front": charts.quality_and_cost(state),
            "curves": charts.curves(state),
            "heat_map": charts.heads_by_blocks(state),
            "effects": charts.effects(state),
            "timeline": charts.timeline(state),
        }
        return {"charts": {name: drawing.svg(figure) for name, figure in figures.items() if figure}}


def _answers(folder: Folder, findings: Findings) -> dict[str, Any]:
    state, dev, chosen = findings.state, findings.corpus.dev, findings.recommendation.trial
    trials = sorted((group[0] for group in ranking.ranked_groups(state)), key=lambda trial: trial is not chosen)
    models, lost = [], []
    for trial in trials[:MAX_ANSWERING]:
        threshold = trial.results[state.spec.budget].threshold if state.record.corpus.abstains else None
        try:
            models.append(answers.Answered(trial.name, load_predictions(folder, trial.id, "dev", dev), threshold))
        except UserError as error:  # no choice rests on these
            lost.append(f"The report leaves out the answers of {trial.name}: {error}")
            warn(f"warning: {lost[-1]}")
    return {
        "lost_answers": lost,
        "answering": models[0].name if models else None,
        "thresholds": answers.thresholds(models),
        "breakdowns": answers.breakdowns(models, dev) if models else [],
        "examples": answers.examples(models[0], dev) if models else [],
    }
