"""Makes MLflow say what the journal says: one parent run for the search, one child run for each trial.

Runs are found by tag, and metrics carry the journal's timestamps, which lets MLflow drop repeats. So mirroring can be
cut off and repeated at any point.
"""

from collections.abc import Iterator
from itertools import islice

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag, ViewType

from qa import metrics
from tuner.evidence.decision import decide
from tuner.history.state import SearchState, Trial
from tuner.storage.folder import Folder
from tuner.views import describe
from tuner.views.tracking import board
from tuner.views.tracking.board import SEARCH_TAG
from tuner.views.tracking.store import experiment_for

TRIAL_TAG = "trial"
_PARENT = ""
_STATUS = {
    "running": "RUNNING",
    "waiting": "SCHEDULED",
    "finished": "FINISHED",
    "completed": "FINISHED",
    "stopped": "FINISHED",  # KILLED would look like a failure
    "over_limit": "FINISHED",
    "interrupted": "KILLED",
}
_BATCH = 500


class Mirror:
    def __init__(self, client: MlflowClient, state: SearchState, label: str) -> None:
        self.client, self.state, self.label = client, state, label
        self.experiment = experiment_for(client, state.spec.name)
        self._ids: dict[str, str] = {}
        self._tags: dict[str, dict[str, str]] = {}  # as last logged; they are written last, so they vouch for the rest
        self._deleted: set[str] = set()
        for run in self._existing_runs():
            key = run.data.tags.get(TRIAL_TAG, _PARENT)
            self._ids[key], self._tags[key] = run.info.run_id, run.data.tags
            if run.info.lifecycle_stage != "active":
                self._deleted.add(key)
        self._board = ""

    def _existing_runs(self) -> Iterator[Run]:
        query, token = f"tags.{SEARCH_TAG} = '{self.state.record.id}'", None
        while True:
            page = self.client.search_runs([self.experiment], query, ViewType.ALL, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def sync(self, live: bool) -> None:
        parent = self._run(_PARENT, self.label, self.state.record.created, {})
        if (view := board.view(self.state, parent)) != self._board:
            self.client.set_experiment_tag(self.experiment, board.TAG_PREFIX + board.key(self.state.record), view)
            self._board = view
        for trial in self.state.all_trials:
            self._sync_trial(trial, parent, live)
        self._sync_parent(live)

    def sync_artifacts(self, folder: Folder) -> None:
        from tuner.views.tracking.artifacts import log_artifacts  # slow to import

        if _PARENT not in self._deleted:
            log_artifacts(self.client, self._ids[_PARENT], folder, self.state.spec)

    def _sync_parent(self, live: bool) -> None:
        state, record = self.state, self.state.record
        winner = decide(state).trial
        tags = {
            "outcome": state.status(live),
            "phase": "parent",
            "winner": winner.name if winner else "",
            "verdict": decide(state).verdict,
            "data": record.corpus.label,
            "vectors": record.corpus.vectors,
            "mlflow.note.content": "\n".join(f"    {line}" for line in describe.heading(state)),  # as literal text
        }
        if not self._is_current(_PARENT, tags):
            fixed = {"space": state.spec.name, "profile": state.spec.profile, "budget": state.spec.budget}
            self._update(_PARENT, tags, fixed | record.versions, [], state.updated)

    def _sync_trial(self, trial: Trial, parent: str, live: bool) -> None:
        key, corpus = str(trial.id), self.state.record.corpus
        tags = {
            "outcome": self.state.outcome(trial, live),
            "phase": trial.phase,
            "proposed_by": trial.proposed_by,
            "examples": str(trial.latest.examples if trial.latest else 0),
            "evaluations": str(len(trial.results)),
            "questions": trial.latest.questions if trial.latest else "",
            "message": trial.message or "",
            "timed_alone": trial.alone.device if trial.alone else "",
            "data": corpus.label,
            "vectors": corpus.vectors,
        }
        if self._is_current(key, tags):
            return
        self._run(
            key, describe.name_of(self.state, trial), trial.created, {TRIAL_TAG: key, "mlflow.parentRunId": parent}
        )
        logged = int(self._tags[key].get("evaluations", 0))
        points = [
            Metric(name, value, _milliseconds(result.time), result.examples)
            for result in islice(trial.results.values(), logged, None)
            for name, value in self.state.measured(trial, result.stop).items()
        ]
        if trial.alone:
            names = {metrics.TRAIN_SPEED: "alone/train_examples_per_s", metrics.EVAL_SPEED: "alone/eval_examples_per_s"}
            when = _milliseconds(trial.alone.time)
            points += [Metric(names[name], value, when, 0) for name, value in trial.alone.metrics.items()]
        self._update(key, tags, trial.config.settings() | trial.point, points, trial.updated)

    def _is_current(self, key: str, tags: dict[str, str]) -> bool:
        return key in self._deleted or tags.items() <= self._tags.get(key, {}).items()

    def _run(self, key: str, name: str, began: float, tags: dict[str, str]) -> str:
        if key not in self._ids:
            tags = tags | {SEARCH_TAG: self.state.record.id}
            self._ids[key] = self.client.create_run(self.experiment, _milliseconds(began), tags, name).info.run_id
            self._tags[key] = {}
        return self._ids[key]

    def _update(self, key: str, tags: dict[str, str], params: dict, points: list[Metric], when: float) -> None:
        run = self._ids[key]
        for begin in range(0, len(points), _BATCH):
            self.client.log_batch(run, metrics=points[begin : begin + _BATCH])
        status = _STATUS.get(tags["outcome"], "FAILED")
        if status in ("RUNNING", "SCHEDULED"):
            self.client.update_run(run, status)
        else:
            self.client.set_terminated(run, status, _milliseconds(when))
        first = "outcome" not in self._tags[key]
        self.client.log_batch(
            run,
            params=[Param(name, str(value)) for name, value in params.items()] if first else [],
            tags=[RunTag(name, value) for name, value in tags.items()],
        )
        self._tags[key] = tags


def _milliseconds(seconds: float) -> int:
    return int(1000 * seconds)
