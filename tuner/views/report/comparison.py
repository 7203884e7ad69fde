"""The page of `tuner compare`."""

from qa.scoring import names
from tuner.evidence.across import Search
from tuner.evidence.standings import Candidate
from tuner.views import answer
from tuner.views.report import document
from tuner.views.report.marks import COLOURS, Chart, Series, log_ticks
from tuner.views.side_by_side import SideBySide


def comparison_page(compared: SideBySide) -> bytes:
    return document.render("comparison.html", {"front": [_fronts(compared)]}, compared=compared)


def _fronts(compared: SideBySide) -> Chart:
    def marks(search: Search, models: list[Candidate], colour: str, is_front: bool) -> Series:
        return Series(
            [compared.cost_of(search, each) / compared.cost.scale for each in models],
            [each.f1.mean for each in models],
            colour,
            search.name[-27:] if is_front else "",  # folders' names differ at their ends
            marker="dot" if is_front else "diamond",
            line="solid" if is_front else None,
            errors=[each.f1.high - each.f1.mean for each in models],
            labels=[] if is_front else [each.trial.name for each in models],
            tips=[f"{search.name}\n{each.trial.label}\n{answer.score_of(search.state, each)}" for each in models],
        )

    series = [
        marks(search, models, COLOURS[place % len(COLOURS)], is_front)
        for place, search in enumerate(compared.searches)
        for models, is_front in ((compared.front(search), True), (compared.references(search), False))
        if models
    ]
    ticks = log_ticks([cost for each in series for cost in each.x])
    return Chart("The searches' fronts", compared.cost.phrase, names.ESTIMATED_F1, series, log_ticks=ticks)
