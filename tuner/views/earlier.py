"""Results that a search has outgrown. They go to `earlier/`, under the name of their stage, and none is deleted."""

from collections.abc import Sequence
from itertools import count

from tuner import plans
from tuner.history import predictions
from tuner.history.events import Started
from tuner.history.models import BEST, CONFIRMED
from tuner.history.state import SearchState
from tuner.storage.folder import Folder
from tuner.views.results import FIGURES, LISTING, REPORT, RESULTS, TABLES

EARLIER = "earlier"
_STILL_USED = (f"{BEST}/", f"{predictions.DIRECTORY}/", RESULTS)  # until the search replaces them, so they are copied
_OUTDATED = (f"{CONFIRMED}/", f"{TABLES}/", f"{FIGURES}/", REPORT, LISTING)


def make_way(folder: Folder, state: SearchState, started: Started) -> list[str]:
    """Before a start that may change a finished search's answer. Returns what to tell the user."""
    if not state.concluded or not _may_change_the_answer(state, started):
        return []
    place = set_aside(folder, state.stage, _OUTDATED, _STILL_USED)
    return [f"The results so far are kept in {folder}/{place}."] if place else []


def _may_change_the_answer(state: SearchState, started: Started) -> bool:
    """The first confirmation replaces nothing: its report still has the search's own answer."""
    if started.confirm and started.confirm.effects:
        return False
    if started.confirm:
        is_new = started.confirm != state.confirmation or started.retry_failed
        return is_new and state.confirmation is not None and not state.confirmation_open
    has_work = not state.confirmation_open and not plans.plan_of(state.spec).finished(state)
    return state.is_reopened_by(started) or has_work


def set_aside(folder: Folder, stage: int, moved: Sequence[str], copied: Sequence[str] = ()) -> str | None:
    """Returns where they went, if any of them was there. A stage's later results are numbered, as in stage-1.2."""
    present = [name for name in (*copied, *moved) if folder.has(name)]
    if not present:
        return None
    taken, names = folder.list(EARLIER), (f"stage-{stage}.{number}".removesuffix(".1") for number in count(1))
    place = f"{EARLIER}/{next(name for name in names if name not in taken)}"
    for name in present:
        (folder.copy if name in copied else folder.move)(name, f"{place}/{name}")
    return place
