"""The last lines of a search or a confirmation: the evidence, then the recommendation."""

from tuner.evidence import audit
from tuner.evidence.findings import Findings
from tuner.storage.folder import Folder
from tuner.views import confirmation
from tuner.views.advice import completed
from tuner.views.table import table


def decision_lines(folder: Folder, findings: Findings) -> list[str]:
    sections = []
    if not findings.state.confirming and (audited := audit.findings(findings.state)):
        sections.append(["How well each rung's order predicted the later one:", *(f"  {line}" for line in audited)])
    if comparison := findings.comparison:
        title = f"Mean ± SD over fresh seeds, on {len(comparison.paragraphs):,} {comparison.questions}:"
        rows, columns = confirmation.differences(comparison)
        sections.append([title, *table(*confirmation.scores(comparison, all_of_dev=False))])
        sections.append(table(*confirmation.costs(comparison)))
        sections.append(table([row for row in rows if row["metric"] in ("F1", "NLL")], columns))
    sections.append([findings.recommendation.sentence, *findings.recommendation.notes])
    return [completed(line, str(folder)) for section in sections if section for line in ["", *section]]
