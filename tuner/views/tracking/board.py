"""The saved views that MLflow's UI opens on. Left alone, it shows a page about traces, and no metric columns.

The format is internal to the UI, so a test opens it in a real browser.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, get_args

from qa.scoring import metrics
from tuner.history.events import Phase
from tuner.history.record import SearchRecord
from tuner.history.state import SearchState
from tuner.spec import labels
from tuner.views import trial_tables
from tuner.views.tuning import READINGS

TAG_PREFIX = "mlflow.sharedViewState."
SEARCH_TAG, ORDER_TAG = "search_id", "order"
_TRAINING = "workflowType=machine_learning"  # without it, the UI takes every experiment for one about traces
_LETTER, _PADDING = 6.6, 18  # pixels, in a column's heading


class Pages(NamedTuple):
    """The addresses of a search's pages, relative to the UI's own."""

    experiment: str
    view_key: str
    run: str = ""

    @property
    def leaderboard(self) -> str:
        return f"#/experiments/{self.experiment}/runs?{_TRAINING}&viewStateShareKey={self.view_key}"

    @property
    def charts(self) -> str:
        return f"{self.leaderboard}&compareRunsMode=CHART"

    @property
    def repeats(self) -> str:
        return self._replace(view_key=_repeats_key(self.view_key)).leaderboard

    @property
    def tuning(self) -> str:
        return self._replace(view_key=_tuning_key(self.view_key)).leaderboard

    @property
    def answer(self) -> str:
        return f"#/experiments/{self.experiment}/runs/{self.run}?{_TRAINING}"

    def artifact(self, name: str) -> str:
        return f"#/experiments/{self.experiment}/runs/{self.run}/artifacts/{name}?{_TRAINING}"

    def model(self, model: str) -> str:
        return f"#/experiments/{self.experiment}/models/{model}?{_TRAINING}"


def key(record: SearchRecord, search: str) -> str:
    """Each search, and each copy of one, has a view of its own. Later searches sort last."""
    return f"board-{record.created:.0f}-{record.id[:6]}{search.removeprefix(record.id)}"


def _repeats_key(view_key: str) -> str:
    return view_key.replace("board", "repeats", 1)


def _tuning_key(view_key: str) -> str:
    return view_key.replace("board", "tuning", 1)


def has_repeats(state: SearchState) -> bool:
    return any(trial.phase in ("race", "confirm") for trial in state.all_trials)


def _only(search: str, *phases: str) -> str:
    """A filter for these phases and the parent. MLflow has no "or", so it names the phases that are left out."""
    others = [f"tags.phase != '{phase}'" for phase in get_args(Phase) if phase not in phases]
    return " and ".join([f"tags.{SEARCH_TAG} = '{search}'", *others])


def links(address: str, shown: Sequence[tuple[str, Pages]]) -> str:
    blocks = (
        f"{title}\n  Leaderboard: {address}{pages.leaderboard}\n  Charts:      {address}{pages.charts}"
        for title, pages in shown
    )
    return "\n".join(blocks) or address


def searches(experiment: str, tags: Mapping[str, str]) -> list[tuple[str, Pages]]:
    """The label and the pages of each search that has saved its views in these tags, the latest first."""
    boards = [name for name in tags if name.startswith(f"{TAG_PREFIX}board-")]
    boards.sort(key=lambda name: f"{name}~", reverse=True)  # the ~ puts a search before its copies
    saved = {name.removeprefix(TAG_PREFIX): json.loads(tags[name]) for name in boards}
    return [(each["label"], Pages(experiment, name, each["run"])) for name, each in saved.items() if "run" in each]


def metric_name(heading: str) -> str:
    """The name of a table's column as a metric, in which MLflow allows few signs."""
    return re.sub(r"[^\w ]", "", heading).strip()


def views(state: SearchState, search: str, label: str, pages: Pages) -> dict[str, str]:
    """The experiment's tags that hold this search's views."""
    tuned = [("tags", heading) for heading in trial_tables.tuned_columns(state)]
    settings = [("tags", heading) for heading in trial_tables.setting_columns(state).values()]
    f1, abstains, em, *others = (("metrics", metric_name(each)) for each in trial_tables.JUDGED)
    speed, cost = ("metrics", trial_tables.SPEED), ("metrics", metric_name(state.spec.objective.cost.unit))
    scores = [f1, abstains, em, speed, cost, *others]
    outcome, examples, phase = ("tags", "outcome"), ("tags", "examples"), ("tags", "phase")
    origin = ("params", "seed") if state.spec.grid else ("tags", "proposed_by")
    shown = [outcome, *scores[:4], *settings, examples, *scores[4:], origin]  # the first dozen fit into 1,280 pixels
    trials = _view(state, _only(search, "search"), shown)
    found = {pages.view_key: ("leaderboard", trials | _charts(state))}
    if state.tuning:
        further = _view(state, _only(search, "tune", *READINGS), [phase, outcome, *tuned, examples, *scores])
        found[_tuning_key(pages.view_key)] = ("tuning and reading runs", further)
    if has_repeats(state):
        repeats = _view(state, _only(search, "race", "confirm"), [phase, outcome, *tuned, examples, *scores])
        found[_repeats_key(pages.view_key)] = ("runs on fresh seeds", repeats)
    saved = {"createdAt": int(1000 * state.record.created), "label": label, "run": pages.run}
    return {
        TAG_PREFIX + name: json.dumps(saved | {"name": f"{label}: {title}", "state": json.dumps(view)})
        for name, (title, view) in found.items()
    }


def _view(state: SearchState, query: str, columns: list[tuple[str, str]]) -> dict[str, Any]:
    longest = max((len(name) for name in state.spec.references), default=0)
    name_letters = min(30, max(9, longest) + (15 if columns[0][1] == "phase" or state.spec.options.seeds > 1 else 0))
    widths = {"attributes.`Run Name`": round(50 + _LETTER * name_letters), "runDateAndNestInfo": 40}
    widths |= {f"{kind}.`{name}`": round(_PADDING + _LETTER * _letters(state, kind, name)) for kind, name in columns}
    return {
        "searchFilter": query,
        "selectedColumns": [f"{kind}.`{name}`" for kind, name in columns],
        "columnOrder": list(widths),
        "columnWidths": widths,
        "orderByKey": f"tags.`{ORDER_TAG}`",
        "orderByAsc": True,
        "runsHiddenMode": "SHOW_ALL",
    }


def _letters(state: SearchState, kind: str, name: str) -> int:
    """Those of the heading, or of the longest value that is usual. Digits are wider than letters."""
    setting = {heading: key for key, heading in trial_tables.setting_columns(state).items()}.get(name, "")
    if kind == "tags" and setting in state.spec.space:
        parameter = state.spec.space[setting]
        longest = (
            9 if parameter.float else max(len(labels.value(each)) for each in parameter.choice or parameter.bounds)
        )
    else:
        longest = 6 if kind == "metrics" else 10
    return max(len(name) + 1, min(30, longest + 2))


def _charts(state: SearchState) -> dict[str, Any]:
    """Only trials that finished have an estimated F1, and curves run along the examples seen. So like meets like."""
    estimate, cost = metric_name(trial_tables.ESTIMATE), metric_name(state.spec.objective.cost.unit)
    axes = {"xaxis": {"key": cost, "type": "METRIC"}, "yaxis": {"key": estimate, "type": "METRIC"}}
    finished: list[dict[str, Any]] = [{"type": "SCATTER", "runsCountToCompare": 100} | axes]
    if varied := [*state.spec.varied, *state.spec.tune]:
        parallel = {"selectedParams": varied, "selectedMetrics": [estimate], "showAllRuns": False}
        finished.append({"type": "PARALLEL"} | parallel)
    scales = {"scaleType": "linear", "xAxisScaleType": "linear", "lineSmoothness": 0, "xAxisKey": "step", "range": {}}
    curves = [
        {"type": "LINE", "metricKey": name, "selectedMetricKeys": [name]} | scales
        for name in (metrics.TRAIN_LOSS, trial_tables.FITTED_F1, "NLL")
    ]
    sections = {
        "finished": (f"The trials that finished, after {state.spec.budget:,} examples", finished),
        "curves": ("All trials, by the examples that they had seen", curves),
    }
    return {
        "isAccordionReordered": True,  # or these sections are sorted in among the automatic ones
        "compareRunSections": [
            {"uuid": uuid, "name": name, "display": True, "isReordered": True, "columns": 1}
            for uuid, (name, _) in sections.items()
        ],
        "compareRunCharts": [
            {"uuid": f"{uuid}-{number}", "metricSectionId": uuid, "deleted": False, "isGenerated": False} | chart
            for uuid, (_, charts) in sections.items()
            for number, chart in enumerate(charts)
        ],
    }
