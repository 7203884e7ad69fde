"""The view that MLflow's UI opens on. Left alone, it shows a page about traces, and no metric columns."""

import json

from qa import metrics
from tuner.state import SearchState

TAG = "mlflow.sharedViewState.board"
_METRICS = (metrics.F1, metrics.EM, metrics.SPAN_F1, metrics.NLL, metrics.TRAIN_SPEED, metrics.FLOPS)


def link(experiment: str) -> str:
    return f"/#/experiments/{experiment}/runs?workflowType=machine_learning&viewStateShareKey=board"


def view(state: SearchState, parent: str) -> str:
    columns = ["tags.`outcome`", "tags.`examples`", *(f"params.`{name}`" for name in state.spec.space)]
    return json.dumps(
        {
            "selectedColumns": [*columns, *(f"metrics.`{name}`" for name in _METRICS)],
            "orderByKey": f"metrics.`{metrics.NLL}`",  # F1 would put the trials that only abstain first
            "orderByAsc": True,
            "runsHiddenMode": "SHOW_ALL",
            "runsExpanded": {parent: True},
        }
    )
