"""The commands that a user is likely to want once a search has ended."""

from tuner.history.state import SearchState
from tuner.storage.folder import Folder
from tuner.views import advice


def next_lines(folder: Folder, state: SearchState) -> list[str]:
    steps = advice.next_steps(folder, state, live=False, place=str(folder))
    return [line for purpose, command in steps for line in (f"  {purpose}:", f"    {command}")]
