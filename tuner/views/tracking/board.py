"""The saved views that MLflow's UI opens on. Left alone, it shows a page about traces, and no metric columns.

The format is internal to the UI, so a test opens it in a real browser.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, get_args

from qa.scoring import metrics, names
from tuner.evidence.decision import decide
from tuner.history.events import Phase
from tuner.history.record import SearchRecord
from tuner.history.state import SearchState
from tuner.views import describe, trial_tables
from tuner.views.tuning import READINGS

TAG_PREFIX, PARENT_TAG = "mlflow.sharedViewState.", "mlflow.parentRunId"
_TRAINING = "workflowType=machine_learning"  # without it, the UI takes every experiment for one about traces
_LETTER, _PADDING = 6.6, 18  # pixels, in a column's heading
_AUTOMATIC = ("Model metrics", "dev", "train", "speed", "alone", "cost")  # the sections that the UI adds by itself


class Pages(NamedTuple):
    """The addresses of a search's pages, relative to the UI's own."""

    experiment: str
    view_key: str
    run: str = ""

    def key_of(self, view: str) -> str:
        return self.view_key.replace("board", view, 1)

    def view(self, view: str) -> str:
        return f"#/experiments/{self.experiment}/runs?{_TRAINING}&viewStateShareKey={self.key_of(view)}"

    @property
    def leaderboard(self) -> str:
        return self.view("board")

    @property
    def charts(self) -> str:
        return f"{self.leaderboard}&compareRunsMode=CHART"

    @property
    def comparison(self) -> str:
        return f"{self.view('compare')}&compareRunsMode=CHART"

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


def has_repeats(state: SearchState) -> bool:
    return any(trial.phase in ("race", "confirm") for trial in state.all_trials)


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
    """The name of a table's column as a metric. MLflow allows neither brackets nor a percent sign."""
    return heading.replace("(examples/s)", "in examples per s").replace("%", "in percent")


def numeric_settings(state: SearchState) -> dict[str, str]:
    """By name, the headings of those that are logged as metrics too. MLflow sorts a parameter as text: 16, 32, 8."""
    return {
        name: heading
        for name, heading in trial_tables.setting_columns(state).items()
        if name in state.spec.tune
        or all(each is None or type(each) in (int, float) for each in state.spec.space[name].choice or ())
    }


def views(state: SearchState, label: str, pages: Pages) -> dict[str, str]:
    """The experiment's tags that hold this search's views."""
    numeric = numeric_settings(state)
    settings = {
        name: ("metrics", numeric[name]) if name in numeric else ("params", name)
        for name in trial_tables.setting_columns(state)
    }
    headings = (trial_tables.sorted_by(state), names.F1, names.EM, names.SPEED, state.spec.objective.cost.unit)
    estimate, *first = (("metrics", metric_name(each)) for each in headings)
    others = [("metrics", metric_name(each)) for each in (names.ABSTAINS, names.SPAN_F1, names.NLL)]
    outcome, examples = ("tags", "outcome"), ("tags", "examples")
    origin = ("params", "seed") if state.spec.grid else ("tags", "proposed_by")
    columns = [
        outcome,
        ("tags", "note"),
        estimate,
        *first,
        *settings.values(),
        examples,
        *others,
        origin,
        ("tags", "why"),
    ]
    ranked_by = trial_tables.sorted_by(state) if decide(state).standings.ranked else names.F1
    trials = _table(state, pages, ["search"], columns, ranked_by)
    found = {
        "board": ("leaderboard", trials | _charts(_finished(state) | _curves(state))),
        "compare": (
            "compare trials",
            trials | _charts(_differences() | _curves(state)) | {"runsHiddenMode": "HIDE_ALL"},
        ),
    }
    columns = [outcome, *(settings[name] for name in state.spec.tune), examples, *first, *others]
    if state.tuning:
        found["tuning"] = ("tuning and reading runs", _table(state, pages, ["tune", *READINGS], columns))
    if has_repeats(state):
        columns = [("tags", "phase"), *columns]
        found["repeats"] = ("runs on fresh seeds", _table(state, pages, ["race", "confirm"], columns))
    saved = {"createdAt": int(1000 * state.record.created), "label": label, "run": pages.run}
    return {
        TAG_PREFIX + pages.key_of(name): json.dumps(saved | {"name": f"{label}: {title}", "state": json.dumps(view)})
        for name, (title, view) in found.items()
    }


def _table(
    state: SearchState, pages: Pages, phases: list[str], columns: list[tuple[str, str]], ranked_by: str = ""
) -> dict[str, Any]:
    """The runs of these phases. MLflow's filters have no "or", so it names the phases that are left out."""
    left_out = [f"tags.phase != '{phase}'" for phase in get_args(Phase) if phase not in phases]
    longest = max((len(describe.name_of(state, run)) for run in state.all_trials if run.phase in phases), default=0)
    widths = {"attributes.`Run Name`": round(50 + _LETTER * min(40, max(9, longest))), "runDateAndNestInfo": 40}
    widths |= {f"{kind}.`{name}`": round(_PADDING + _LETTER * _letters(state, name)) for kind, name in columns}
    return {
        "searchFilter": " and ".join([f"tags.`{PARENT_TAG}` = '{pages.run}'", *left_out]),
        "selectedColumns": [f"{kind}.`{name}`" for kind, name in columns],
        "columnOrder": list(widths),
        "columnWidths": widths,
        "orderByKey": f"metrics.`{ranked_by}`" if ranked_by else "tags.`mlflow.runName`",
        "orderByAsc": ranked_by in ("", names.ESTIMATED_NLL),
        "runsHiddenMode": "SHOW_ALL",
    }


def _letters(state: SearchState, name: str) -> int:
    """Those of the heading, or of the longest value that is usual. Digits are wider than letters."""
    usual = {"why": 70, "note": 7, "outcome": 11, "proposed_by": 11, "phase": 11, "seed": 11}
    for setting, heading in trial_tables.setting_columns(state).items():
        parameter = state.spec.varied.get(setting)
        values = (parameter.choice or parameter.bounds) if parameter and not parameter.float else [0.0001234]
        usual[setting] = usual[heading] = min(30, 3 + max(len(str(each)) for each in values))
    return max(len(name) + 2, usual.get(name, 6 if name in (names.F1, names.EM) else 7))


def _finished(state: SearchState) -> dict[str, list[dict[str, Any]]]:
    """Only trials that finished have an estimated F1, so like meets like."""
    cost = state.spec.objective.cost.unit
    axes = {"xaxis": {"key": cost, "type": "METRIC"}, "yaxis": {"key": names.ESTIMATED_F1, "type": "METRIC"}}
    charts: list[dict[str, Any]] = [{"type": "SCATTER", "runsCountToCompare": 100} | axes]
    if varied := [*state.spec.varied, *state.spec.tune]:
        parallel = {"selectedParams": varied, "selectedMetrics": [names.ESTIMATED_F1], "showAllRuns": False}
        charts.append({"type": "PARALLEL"} | parallel)
    return {"Finished trials": charts}


def _differences() -> dict[str, list[dict[str, Any]]]:
    table = {"type": "DIFFERENCE", "compareGroups": ["Parameters"], "showDifferencesOnly": True}
    return {"Settings that differ": [table | {"chartName": "Settings"}]}


def _curves(state: SearchState) -> dict[str, list[dict[str, Any]]]:
    """Each title names the point at which its curve bends for another reason than learning."""
    spec, titles = state.spec, {names.F1: names.F1, names.NLL: names.NLL, metrics.TRAIN_LOSS: "Training loss"}
    if spec.sampled_until and state.record.has_sample:
        for name in (names.F1, names.NLL):
            titles[name] += f", on fewer questions up to {spec.sampled_until:,} examples"
    if end := max((each.config.crops_end(spec.budget) for each in state.trials), default=0):
        titles[metrics.TRAIN_LOSS] += f", on short crops up to {end:,} examples, then on whole passages"
    scales = {"scaleType": "linear", "xAxisScaleType": "linear", "lineSmoothness": 0, "xAxisKey": "step", "range": {}}
    titled: dict[str, Any] = {"nodeLevelSystemMetricConfiguration": {}}  # only such a chart shows its own title
    charts = [
        {"type": "LINE", "metricKey": name, "selectedMetricKeys": [name], "displayName": title} | scales | titled
        for name, title in titles.items()
    ]
    return {"By examples seen": charts}


def _charts(sections: Mapping[str, list[dict[str, Any]]]) -> dict[str, Any]:
    """These sections are open, and the automatic ones follow, closed."""
    return {
        "isAccordionReordered": True,  # or the UI sorts the sections by name
        "compareRunSections": [
            {"uuid": name, "name": name, "display": name in sections, "isReordered": True, "columns": 1}
            for name in (*sections, *_AUTOMATIC)
        ],
        "compareRunCharts": [
            {"uuid": f"{name} {number}", "metricSectionId": name, "deleted": False, "isGenerated": False} | chart
            for name, charts in sections.items()
            for number, chart in enumerate(charts)
        ],
    }
