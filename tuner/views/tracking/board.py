"""The view that MLflow's UI opens on. Left alone, it shows a page about traces, and no metric columns.

The format is internal to the UI, so a test opens it in a real browser.
"""

import json
from typing import Any

from qa import metrics
from tuner.evidence import ranking
from tuner.history.record import SearchRecord
from tuner.history.state import SearchState

TAG_PREFIX = "mlflow.sharedViewState."
SEARCH_TAG = "search_id"
_METRICS = (metrics.F1, metrics.EM, metrics.TRAIN_SPEED, metrics.NLL)


def key(record: SearchRecord) -> str:
    """Each search has a view of its own, and later ones sort last."""
    return f"board-{record.created:.0f}-{record.id[:6]}"


def links(base: str, experiment: str, view_key: str) -> list[str]:
    link = f"{base}/#/experiments/{experiment}/runs?workflowType=machine_learning&viewStateShareKey={view_key}"
    return [f"  Leaderboard: {link}", f"  Charts:      {link}&compareRunsMode=CHART"]


def sort_metric(state: SearchState) -> str:
    """The UI sorts by one column. F1 will not do where it puts a trial that stopped at the floor above a finalist."""
    budget = state.spec.budget
    if ranking.criterion(state, state.reached[budget], budget) == "nll":
        return metrics.NLL
    lowest = min(trial.results[budget].metrics[metrics.F1] for trial in state.reached[budget])
    stopped = [trial.latest for trial in state.trials if trial.latest and trial.latest.stop < budget]
    misleads = any(each.metrics[metrics.F1] > lowest and not ranking.clears_floor(state, each) for each in stopped)
    return metrics.NLL if misleads else metrics.F1


def view(state: SearchState, parent: str) -> str:
    quality = sort_metric(state)
    columns = ["tags.`outcome`", "tags.`examples`", *(f"params.`{name}`" for name in state.spec.space)]
    return json.dumps(
        {
            "searchFilter": f"tags.{SEARCH_TAG} = '{state.record.id}' and tags.phase != 'confirm'",
            "selectedColumns": [*columns, *(f"metrics.`{name}`" for name in _METRICS)],
            "orderByKey": f"metrics.`{quality}`",
            "orderByAsc": quality == metrics.NLL,
            "runsHiddenMode": "SHOW_ALL",
            "runsExpanded": {parent: True},
            "isAccordionReordered": True,  # or the section below is sorted in among the automatic ones
            "compareRunSections": [
                {"uuid": "search", "name": "Search", "display": True, "isReordered": True, "columns": 2}
            ],
            "compareRunCharts": [
                {"uuid": f"chart-{number}", "metricSectionId": "search", "deleted": False, "isGenerated": False} | chart
                for number, chart in enumerate(_charts(state, quality))
            ],
        }
    )


def _charts(state: SearchState, quality: str) -> list[dict[str, Any]]:
    def against(cost: str) -> dict[str, Any]:
        axes = {"xaxis": {"key": cost, "type": "METRIC"}, "yaxis": {"key": quality, "type": "METRIC"}}
        return {"type": "SCATTER", "runsCountToCompare": 100} | axes

    def curve(name: str) -> dict[str, Any]:
        scales = {"scaleType": "linear", "xAxisScaleType": "linear", "lineSmoothness": 0}
        return {
            "type": "LINE",
            "metricKey": name,
            "selectedMetricKeys": [name],
            "xAxisKey": "step",
            "range": {},
        } | scales

    parallel = {"type": "PARALLEL", "selectedParams": list(state.spec.space), "selectedMetrics": [quality]}
    searched = [parallel | {"showAllRuns": False}] if state.spec.space else []
    return [against(state.spec.objective.cost.metric), *searched, curve(metrics.NLL), curve(metrics.F1)]
