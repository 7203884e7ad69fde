"""Makes MLflow say what the journal says: one parent run for the search, one child run for each trial.

Runs are found by tag, and metrics carry the journal's timestamps, which lets MLflow drop repeats. So mirroring can be
cut off and repeated at any point.
"""

import hashlib
from collections import Counter
from contextlib import suppress

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag

from qa.config.model_info import MANIFEST
from qa.system.errors import UserError
from tuner.evidence.decision import decide
from tuner.evidence.findings import Findings
from tuner.history.journal import Journal
from tuner.history.models import CONFIRMED
from tuner.history.trial import Trial
from tuner.views import answer, describe, reproduce, trial_tables
from tuner.views.best_model import stored_model
from tuner.views.results import REPORT, current_report
from tuner.views.tracking import board, contents, notes, store
from tuner.views.tracking.contents import HIDDEN, milliseconds
from tuner.views.tracking.notes import NOTE_TAG
from tuner.views.tracking.store import EVENT_TAG, FOLDER_TAG, PARENT, SEARCH_TAG, TRIAL_TAG

_ARTIFACT_TAG, _MODEL_TAG = f"{HIDDEN}artifact.", f"{HIDDEN}model."  # each with a name, and a digest
_SCORE_TAG = f"{HIDDEN}score"
_NO_REPORT = b"The search has gone on since its last report. Once it has ended, tuner ui brings this up to date."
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


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


class Mirror:
    def __init__(self, client: MlflowClient, journal: Journal) -> None:
        self.client, self.journal, self.folder, self.state = client, journal, journal.folder, journal.state
        experiment = store.experiment_for(client, self.state.spec.name)
        self.search, runs = store.own_runs(client, experiment, journal)
        self.pages = board.Pages(experiment, board.key(self.state.record, self.search))
        self._ids = {key: run.info.run_id for key, run in runs.items()}
        self._tags = {key: run.data.tags for key, run in runs.items()}  # written last, so they vouch for the rest
        self._deleted = {key for key, run in runs.items() if run.info.lifecycle_stage != "active"}
        self._views: dict[str, str] = {}

    def sync(self, live: bool) -> None:
        self.journal.refresh()
        state, label = self.state, store.label_of(self.folder.uri)
        self._claim(label)
        self._sync_experiment(label)
        findings, has_report, model = Findings(self.folder, state, live), False, None
        self._sync_trials(findings)
        if PARENT in self._deleted:
            return
        at_rest = not live and state.ended != "interrupted"  # a stop must be quick
        try:
            if at_rest and not self.client.list_artifacts(self.pages.run):  # whatever was sent has been lost
                tags, sent = self._tags[PARENT], (_ARTIFACT_TAG, _MODEL_TAG)
                self._tags[PARENT] = {name: tag for name, tag in tags.items() if not name.startswith(sent)}
            has_report = self._sync_files(current_report(self.folder, state) if at_rest else None)
            model = self._sync_model(findings) if at_rest else None
        finally:
            self._sync_parent(findings, has_report, model)

    def _claim(self, label: str) -> None:
        """First of all, so that no run is ever ahead of what its parent says."""
        tags = {FOLDER_TAG: store.place_of(self.client, self.folder), EVENT_TAG: str(milliseconds(self.state.updated))}
        self.pages = self.pages._replace(run=self._run(PARENT, label, self.state.record.created, tags))
        logged = self._tags[PARENT]
        if logged.get("mlflow.runName") == store.label_of(logged.get(FOLDER_TAG, "")):  # no user has renamed the run
            tags["mlflow.runName"] = label
        if not self._is_current(PARENT, tags):
            self._tag(PARENT, tags)

    def _sync_experiment(self, label: str) -> None:
        """Its saved views, and a description that leads to them, unless a user has written their own."""
        if (views := board.views(self.state, label, self.pages)) == self._views:
            return
        experiment = self.pages.experiment
        for name, view in views.items():
            self.client.set_experiment_tag(experiment, name, view)
        tags = self.client.get_experiment(experiment).tags
        if tags.get(NOTE_TAG, notes.OPENING).startswith(notes.OPENING):
            self.client.set_experiment_tag(experiment, NOTE_TAG, notes.of_experiment(board.searches(experiment, tags)))
        self._views = views

    def _sync_files(self, report: bytes | None) -> bool:
        """Returns whether the run has a report. Without a current one, a notice takes the place of an earlier one."""
        files = {"search.yaml": reproduce.search_file(self.state.spec).encode()}
        if report or _ARTIFACT_TAG + REPORT in self._tags[PARENT]:
            files[REPORT] = report or _NO_REPORT
        for name, data in files.items():
            tags = {_ARTIFACT_TAG + name: _digest(data)}
            if not self._is_current(PARENT, tags):
                self.client.log_text(self.pages.run, data.decode(), name)
                self._tag(PARENT, tags)
        return report is not None

    def _sync_model(self, findings: Findings) -> str | None:
        """Returns the id of the logged model that is the search's present answer, if there is one."""
        try:
            place = stored_model(findings)
        except UserError:  # the description says why the answer cannot be read
            return None
        if place is None:
            return None
        digest = _digest(self.folder.read(f"{place}/{MANIFEST}") or b"")
        for name in ["confirmed", "model"] if place == CONFIRMED else ["model"]:
            model, _, logged = self._tags[PARENT].get(_MODEL_TAG + name, "").partition(" ")
            if logged != digest:
                from tuner.views.tracking.logged_model import log_model  # slow to import

                model = log_model(self.client, self.pages, name, findings, place)
                self._tag(PARENT, {_MODEL_TAG + name: f"{model} {digest}"})
        return model

    def _sync_parent(self, findings: Findings, has_report: bool, model: str | None) -> None:
        state, record, logged, uri = self.state, self.state.record, self._tags[PARENT], self.client.tracking_uri
        try:
            verdict, choice, lines = findings.verdict, findings.choice, answer.in_full(findings)
        except UserError as error:
            verdict, choice, lines = "none", None, [f"No recommendation: {error}"]
        recommended = None if verdict == "none" else choice
        searched = next((each for each in decide(state).standings.ranked if each.trial is recommended), None)
        tags = {
            "outcome": state.status(findings.live),
            "phase": "parent",
            "winner": recommended.name if recommended else "",
            _SCORE_TAG: answer.score_of(state, searched) if searched else "",
            "verdict": verdict,
            "budget": str(state.spec.budget),
            "data": record.corpus.label,
            "vectors": record.corpus.vectors,
            NOTE_TAG: notes.of_search(findings, verdict, lines, self.pages, has_report, model, uri),
        }
        if self._is_current(PARENT, tags):
            return
        self._mark_outdated(model)
        points = []
        if any(logged.get(name) != tags[name] for name in ("winner", _SCORE_TAG, "outcome")):
            earlier = [name for name in self.client.get_run(self.pages.run).data.metrics if name.startswith("winner/")]
            cells = contents.choice_cells(state, searched) if searched else {}
            points = contents.revised(state, cells, "winner/", earlier)
        fixed = {"space": state.spec.name, "profile": state.spec.profile}
        self._update(PARENT, tags, fixed | record.versions, points, state.updated)

    def _mark_outdated(self, model: str | None) -> None:
        """Each logged model says whether it is the present answer."""
        digests = dict(value.split() for name, value in self._tags[PARENT].items() if name.startswith(_MODEL_TAG))
        for each in self.client.search_logged_models([self.pages.experiment], f"source_run_id = '{self.pages.run}'"):
            status = "current" if model and digests.get(each.model_id) == digests[model] else "outdated"
            if each.tags.get("answer") != status:
                self.client.set_logged_model_tags(each.model_id, {"answer": status})

    def _sync_trials(self, findings: Findings) -> None:
        state, earlier, choice = self.state, Counter[str](), None
        with suppress(UserError):  # the description says why the answer cannot be read
            choice = findings.recommended
        rows = trial_tables.rows_of(state, state.all_trials, findings.live)
        for trial in state.all_trials:
            key, tags = str(trial.id), contents.trial_tags(state, trial, rows[trial.id], trial is choice)
            tags = {name: tag for name, tag in tags.items() if tag or name in self._tags.get(key, {})}
            # Each result changes every trial's rank, which is too little to rewrite them all for.
            if not self._is_current(key, {name: tags[name] for name in tags if name != "why" or not findings.live}):
                self._sync_trial(trial, tags, contents.colour(earlier[trial.phase]))
            earlier[trial.phase] += 1

    def _sync_trial(self, trial: Trial, tags: dict[str, str], colour: str) -> None:
        key, state = str(trial.id), self.state
        logged = self._tags.get(key, {})
        name = describe.name_of(state, trial)[:250]
        self._run(key, name, trial.created, {TRIAL_TAG: key, board.PARENT_TAG: self.pages.run})
        editable = {NOTE_TAG: notes.of_trial(state, trial, self.pages), "mlflow.runColor": colour}
        tags |= {name: tag for name, tag in editable.items() if name not in logged}
        points = contents.trial_metrics(state, trial, logged, tags)
        self._update(key, tags, trial.config.settings() | trial.point, points, trial.updated)

    def _is_current(self, key: str, tags: dict[str, str]) -> bool:
        return key in self._deleted or tags.items() <= self._tags.get(key, {}).items()

    def _run(self, key: str, name: str, began: float, tags: dict[str, str]) -> str:
        if key not in self._ids:
            tags = tags | {SEARCH_TAG: self.search}
            run = self.client.create_run(self.pages.experiment, milliseconds(began), tags, name)
            self._ids[key], self._tags[key] = run.info.run_id, run.data.tags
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
        first = "outcome" not in self._tags[key]  # MLflow never changes a parameter, which is why `budget` is a tag
        self._tag(key, tags, *(Param(name, str(value)) for name, value in params.items() if first and name != "budget"))

    def _tag(self, key: str, tags: dict[str, str], *params: Param) -> None:
        self.client.log_batch(self._ids[key], params=params, tags=[RunTag(*each) for each in tags.items()])
        self._tags[key] |= tags
