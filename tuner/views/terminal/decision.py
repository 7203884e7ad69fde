"""The last lines of a search or a confirmation: the evidence, the answer, and what to do next."""

from tuner.evidence import audit, ranking
from tuner.evidence.findings import Findings
from tuner.views import advice, answer, confirmation, tested
from tuner.views.best_model import run_for, stored_model
from tuner.views.table import table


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
    sections.append([*answer.lines(findings), *_model(findings)])
    sections.append(tested.lines(findings))
    return [advice.completed(line, str(findings.folder)) for section in sections if section for line in ["", *section]]


def _model(findings: Findings) -> list[str]:
    if not (place := stored_model(findings)) or not (run := run_for(findings, place)):
        return []
    lines = [f"{place}/ holds {run.name} as a trained model: the run of trial {run.id}, on seed {run.config.seed}."]
    if ranking.only_abstains(run.results[findings.state.spec.budget]):
        lines.append("It abstains on nearly every question, so it needs a larger budget to be of use.")
    return lines


def next_lines(findings: Findings) -> list[str]:
    steps = advice.next_steps(findings, str(findings.folder))
    return [line for purpose, command in steps for line in (f"  {purpose}:", f"    {command}")]
