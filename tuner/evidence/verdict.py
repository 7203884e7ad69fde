"""The one rule by which a search and a confirmation both choose a model.

The verdict is one of four:
- `clear`: the choice is ahead of every other configuration, by a 95% interval.
- `tied`: the best are shown to be within the margin of each other, so the choice is the cheapest of them.
- `leading`: the choice is the best guess. Not finding a difference is not the same as a tie, so cost has no say.
- `none`: nothing has finished, or nothing beats always abstaining.
"""

from collections.abc import Callable, Sequence
from typing import Literal, Protocol, TypeVar

from tuner.evidence.intervals import Interval

Verdict = Literal["clear", "tied", "leading", "none"]


class Entrant(Protocol):
    @property
    def cost(self) -> float: ...

    @property
    def lost(self) -> int:
        """Its runs on fresh seeds that diverged or failed."""


E = TypeVar("E", bound=Entrant)


def judge(
    ranked: Sequence[E], lead: Callable[[E, E], Interval], margin: float, above_floor: bool, complete: bool = True
) -> tuple[Verdict, E | None, E | None]:
    """The verdict, the choice and its closest rival. Until the runs are `complete`, any other may yet come first."""
    if not ranked:
        return "none", None, None
    first, *others = ranked
    second = next(iter(others), None)
    if not above_floor or second is None:
        return "leading" if above_floor else "none", first, second

    def level(gap: Interval) -> bool:
        return -margin < gap.low and gap.high < margin

    leads = {other: lead(first, other) for other in others}
    close = [other for other, gap in leads.items() if gap.low <= 0 or level(gap)]
    if complete:
        if not close:
            return "clear", first, second
        cheapest = min([first, *close], key=lambda each: (each.lost > 0, each.cost))
        rivals = [each for each in [first, *close] if each is not cheapest]
        if all(level(lead(cheapest, each)) for each in rivals):
            return "tied", cheapest, rivals[0]
    return "leading", first, next((each for each in close if not level(leads[each])), second)
