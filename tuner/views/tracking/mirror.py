"""Makes MLflow say what the journal says: one parent run for the search, one child run for each trial.

Runs are found by tag, and metrics carry the journal's timestamps, which lets MLflow drop repeats. So mirroring can be
cut off and repeated at any point.
"""

from collections.abc import Iterator, Mapping

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag, ViewType

from qa.errors import UserError
from tuner.evidence import answer
from tuner.evidence.decision import decide
from tuner.evidence.findings import Findings
from tuner.evidence.recommendation import Recommendation, recommend
from tuner.history.state import SearchState
from tuner.history.trial import Trial
from tuner.storage.folder import Folder
from tuner.views import describe, trial_tables
from tuner.views.results import BEST, REPORT
from tuner.views.tracking import board, contents, notes
from tuner.views.tracking.board import ORDER_TAG, SEARCH_TAG
from tuner.views.tracking.contents import ARTIFACT_TAG, MODEL_TAG, milliseconds
from tuner.views.tracking.notes import NOTE_TAG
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
    def __init__(self, client: MlflowClient, folder: Folder, state: SearchState, label: str) -> None:
        self.client, self.folder, self.state, self.label = client, folder, state, label
        self.experiment = experiment_for(client, state.spec.name)
        self._ids: dict[str, str] = {}
        self._tags: dict[str, dict[str, str]] = {}  # as last logged; they are written last, so they vouch for the rest
        self._deleted: set[str] = set()
        for run in self._existing_runs():
            key = run.data.tags.get(TRIAL_TAG, _PARENT)
            self._ids[key], self._tags[key] = run.info.run_id, run.data.tags
            if run.info.lifecycle_stage != "active":
                self._deleted.add(key)
        self._views: dict[str, str] = {}

    def _existing_runs(self) -> Iterator[Run]:
        query, token = f"tags.{SEARCH_TAG} = '{self.state.record.id}'", None
        while True:
            page = self.client.search_runs([self.experiment], query, ViewType.ALL, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def sync(self, live: bool) -> None:
        state = self.state
        parent = self._run(_PARENT, self.label, state.record.created, {})
        pages = board.Pages(self.experiment, board.key(state.record), parent)
        self._sync_experiment(parent)
        rows, order = trial_tables.rows_of(state, state.all_trials, live), trial_tables.sort_keys(state)
        for trial in state.all_trials:
            self._sync_trial(trial, rows[trial.id], order[trial.id], pages)
        try:
            if not live and state.ended != "interrupted":  # a stop must be quick
                self._sync_artifacts(parent)
        finally:
            self._sync_parent(live, pages)

    def _sync_experiment(self, parent: str) -> None:
        """Its saved views, and a description that leads to them, unless a user has written their own."""
        if (views := board.views(self.state, self.label, parent)) == self._views:
            return
        for name, view in views.items():
            self.client.set_experiment_tag(self.experiment, name, view)
        tags = self.client.get_experiment(self.experiment).tags
        if tags.get(NOTE_TAG, notes.OPENING).startswith(notes.OPENING):
            note = notes.of_experiment(board.searches(self.experiment, tags))
            self.client.set_experiment_tag(self.experiment, NOTE_TAG, note)
        self._views = views

    def _sync_artifacts(self, parent: str) -> None:
        from tuner.views.tracking.artifacts import log_artifacts  # slow to import

        if _PARENT not in self._deleted:
            log_artifacts(self.client, parent, self.folder, self.state)
            self._tags[_PARENT] = self.client.get_run(parent).data.tags

    def _sync_parent(self, live: bool, pages: board.Pages) -> None:
        state, record, decision, logged = self.state, self.state.record, decide(self.state), self._tags[_PARENT]
        current = [name for name, place in contents.MODELS.items() if place == BEST or state.confirmation]
        models = {name: logged[MODEL_TAG + name].split()[0] for name in current if MODEL_TAG + name in logged}
        found = self._recommendation(live)
        has_report, store = ARTIFACT_TAG + REPORT in logged, self.client.tracking_uri
        tags = {
            "outcome": state.status(live),
            "phase": "parent",
            "winner": decision.trial.name if decision.trial else "",
            "score": answer.score_of(state, decision.choice) if decision.choice else "",
            "verdict": decision.verdict,
            "data": record.corpus.label,
            "vectors": record.corpus.vectors,
            ORDER_TAG: "0",
            NOTE_TAG: notes.of_search(state, live, found, self.folder.uri, pages, has_report, models, store),
        }
        if not self._is_current(_PARENT, tags):
            fixed = {"space": state.spec.name, "profile": state.spec.profile, "budget": state.spec.budget}
            changed = any(logged.get(name) != tags[name] for name in ("winner", "score", "outcome"))
            points = contents.revised(state, contents.winner_cells(state), "winner/") if changed else []
            self._update(_PARENT, tags, fixed | record.versions, points, state.updated)

    def _recommendation(self, live: bool) -> Recommendation:
        """Only a confirmation that has ended needs the corpus and the stored answers."""
        if not self.state.confirmation or self.state.confirmation_open:
            return recommend(self.state, live, None)
        try:
            return Findings.of(self.folder, self.state, live).recommendation
        except UserError as error:
            return Recommendation(None, f"No recommendation: {error}", [])

    def _sync_trial(self, trial: Trial, row: Mapping[str, str], order: str, pages: board.Pages) -> None:
        key, state = str(trial.id), self.state
        tags = contents.trial_tags(state, trial, row, order)
        if self._is_current(key, tags):
            return
        name = describe.name_of(state, trial)[:250]
        self._run(key, name, trial.created, {TRIAL_TAG: key, "mlflow.parentRunId": pages.run})
        logged = self._tags[key]
        if ORDER_TAG not in logged:  # once, since users may edit these
            tags |= {"mlflow.runName": name, NOTE_TAG: logged.get(NOTE_TAG) or notes.of_trial(state, trial, pages)}
        points = contents.trial_metrics(state, trial, row, logged, tags)
        self._update(key, tags, trial.config.settings() | trial.point, points, trial.updated)

    def _is_current(self, key: str, tags: dict[str, str]) -> bool:
        return key in self._deleted or tags.items() <= self._tags.get(key, {}).items()

    def _run(self, key: str, name: str, began: float, tags: dict[str, str]) -> str:
        if key not in self._ids:
            tags = tags | {SEARCH_TAG: self.state.record.id}
            self._ids[key] = self.client.create_run(self.experiment, milliseconds(began), tags, name).info.run_id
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
            self.client.set_terminated(run, status, milliseconds(when))
        first = "outcome" not in self._tags[key]  # MLflow never changes a parameter, so `budget` is the first one
        self.client.log_batch(
            run,
            params=[Param(name, str(value)) for name, value in params.items()] if first else [],
            tags=[RunTag(name, value) for name, value in tags.items()],
        )
        self._tags[key] |= tags
