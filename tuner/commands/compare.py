"""Comparing searches. It trains nothing, and writes nothing into their folders."""

from collections.abc import Sequence
from pathlib import Path

from qa.system.errors import UserError
from qa.system.outputs import Output
from tuner.evidence.across import Search
from tuner.history.journal import Journal
from tuner.storage.folder import reach_folder
from tuner.storage.lease import is_live
from tuner.views.report.comparison import comparison_page
from tuner.views.side_by_side import SideBySide
from tuner.views.table import table


def compare(places: Sequence[str], page: Path, overwrite: bool) -> list[str]:
    """Writes the page, and returns the lines for the terminal."""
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
