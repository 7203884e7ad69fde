"""The commands that only look at searches, also while those run. Each returns its lines for the terminal."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from qa.system.errors import UserError
from qa.system.outputs import Output
from tuner.evidence.across import Search
from tuner.evidence.findings import Findings
from tuner.history.journal import Journal
from tuner.storage.folder import reach_folder
from tuner.storage.lease import is_live
from tuner.views import advice, describe, results
from tuner.views.side_by_side import SideBySide
from tuner.views.table import table
from tuner.views.terminal.summary import decision_lines, summary


def opened(place: str | Path) -> Findings:
    folder = reach_folder(place)
    live = is_live(folder)  # first, or a search that ends meanwhile would look interrupted
    return Findings(folder, Journal(folder).state, live)


def status(place: str, as_json: bool) -> Iterator[str]:
    """The trials come first, so that they are shown even if the answer cannot be read."""
    found = opened(place)
    if as_json:
        yield json.dumps(results.status_json(found), indent=1)
        return
    for line in [*describe.heading(found.state), *summary(found.state, found.live)]:
        yield advice.completed(line, str(found.folder))
    yield from decision_lines(found)


def report(place: str) -> list[str]:
    found = opened(place)
    from tuner.views.report.page import write_report  # slow to import

    write_report(found)
    return [*decision_lines(found)[1:], "", f"Report: {found.folder}/{results.REPORT}"]


def compare(places: Sequence[str], page: Path, overwrite: bool) -> list[str]:
    """It writes its page, and nothing into their folders."""
    from tuner.views.report.comparison import comparison_page

    folders = {folder.uri: folder for folder in map(reach_folder, places)}.values()
    if len(folders) < 2:
        raise UserError("Give the folders of two or more different searches.")
    searches = [Search(folder, Journal(folder).state, is_live(folder)) for folder in folders]
    for search in searches:
        if search.choice is None:
            raise UserError(f"No trial of {search.name} has finished, so there is nothing to compare yet.")
    compared = SideBySide(searches)
    Output("compare --output", page, overwrite).write(comparison_page(compared))
    fronts = ["Each search's front, and then its references:", *table(*compared.fronts)]
    return [*fronts, "", *compared.sentences, "", f"Chart: {page}"]
