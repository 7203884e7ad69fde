"""What follows every start of a search: the summary, the report, MLflow's last update, and what to do next."""

from contextlib import suppress
from typing import NamedTuple

from qa.system.errors import UserError
from tuner.commands.driver import Ending
from tuner.evidence.findings import Findings
from tuner.history.journal import Journal
from tuner.storage.folder import unwritable
from tuner.views.advice import completed
from tuner.views.results import REPORT
from tuner.views.terminal.decision import decision_lines, next_lines
from tuner.views.terminal.live import Display
from tuner.views.terminal.summary import summary
from tuner.views.tracking.process import MirrorProcess

TRACKING_SECONDS, TRACKING_SECONDS_WHEN_STOPPING = 90.0, 3.0


class Outcome(NamedTuple):
    findings: Findings
    ending: Ending


def close(journal: Journal, ending: Ending, mirror: MirrorProcess, display: Display) -> Outcome:
    folder, state = journal.folder, journal.state
    findings = Findings(folder, state)
    if not state.confirming:
        display.say(*(completed(line, str(folder)) for line in summary(state, live=False)))
    if not ending.signal and not ending.problem:  # whoever is stopping a search does not want to wait
        from tuner.views.report.page import write_report

        try:
            display.say(*decision_lines(findings))
            write_report(folder, state, live=False)
            display.say("", f"Report: {folder}/{REPORT}")
        except (UserError, OSError) as error:
            cause = unwritable(folder, error) if isinstance(error, OSError) else error
            ending.problem = f"The report was not written. {cause}"
    for warning in ending.warnings:
        display.say(f"warning: {warning}")
    if behind := mirror.finish(folder, TRACKING_SECONDS_WHEN_STOPPING if ending.signal else TRACKING_SECONDS):
        display.say(*behind)
    with suppress(UserError, OSError):  # the problem says why the answer cannot be read
        display.say("", "Next:", *next_lines(findings))
    return Outcome(findings, ending)
