"""Comparing searches. It trains nothing, and writes nothing into their folders."""

from collections.abc import Sequence
from pathlib import Path

from qa.errors import UserError
from qa.files import write_atomically
from tuner.evidence.across import Search
from tuner.evidence.decision import decide
from tuner.history.journal import Journal
from tuner.storage.folder import reach_folder
from tuner.views.report.comparison import comparison_page
from tuner.views.side_by_side import SideBySide
from tuner.views.table import table


def compare(places: Sequence[str], page: Path) -> list[str]:
    """Writes the page, and returns the lines for the terminal."""
    folders = {folder.uri: folder for folder in map(reach_folder, places)}.values()
    if len(folders) < 2:
        raise UserError("Give the folders of two or more different searches.")
    searches = [Search(str(folder).rstrip("/"), folder, Journal(folder).state) for folder in folders]
    for search in searches:
        if decide(search.state).choice is None:
            raise UserError(f"No trial of {search.name} has finished, so there is nothing to compare yet.")
    compared = SideBySide(searches)
    write_atomically(page, comparison_page(compared))
    fronts = ["Each search's front, and then its references:", *table(*compared.fronts), *compared.notes]
    return [*fronts, "", *compared.sentences, "", f"Chart: {page}"]
