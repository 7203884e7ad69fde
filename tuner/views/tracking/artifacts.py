"""What the search's run holds: the report, the search file, and the trained models as MLflow's logged models."""

import hashlib
import importlib.metadata
import json
import tempfile
from pathlib import Path

import pandas
from mlflow import MlflowClient, pyfunc
from mlflow.entities import LoggedModelOutput, LoggedModelStatus, Run
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

import qa
from qa.model_info import MANIFEST, read_model_info
from qa.pyfunc import PARAMS
from tuner.evidence.decision import decide
from tuner.history.state import SearchState
from tuner.storage.folder import Folder
from tuner.views import advice, reproduce, trial_tables
from tuner.views.best_model import RUN
from tuner.views.results import BEST, REPORT
from tuner.views.tracking import contents, notes
from tuner.views.tracking.contents import ARTIFACT_TAG, MODEL_TAG, MODELS

_NEEDS = ("torch", "numpy", "pyarrow", "pydantic", "safetensors", "pyyaml", "psutil", "filelock")  # `qa` is copied in


def log_artifacts(client: MlflowClient, run_id: str, folder: Folder, state: SearchState) -> None:
    """A tag with each one's digest is set last, so nothing is sent twice and nothing stays half sent."""
    run = client.get_run(run_id)
    for name, data in {"search.yaml": reproduce.search_file(state.spec).encode(), REPORT: folder.read(REPORT)}.items():
        if data is not None and run.data.tags.get(ARTIFACT_TAG + name) != _digest(data):
            with tempfile.TemporaryDirectory() as temporary:
                Path(temporary, name).write_bytes(data)
                client.log_artifacts(run_id, temporary)
            client.set_tag(run_id, ARTIFACT_TAG + name, _digest(data))
    for name, place in MODELS.items():
        manifest = folder.read(f"{place}/{MANIFEST}")
        if manifest is not None and not run.data.tags.get(MODEL_TAG + name, "").endswith(_digest(manifest)):
            model = _log_model(client, run, name, folder, state)
            client.set_tag(run_id, MODEL_TAG + name, f"{model} {_digest(manifest)}")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _log_model(client: MlflowClient, run: Run, name: str, folder: Folder, state: SearchState) -> str:
    """`runs:/RUN_ID/NAME` loads the newest logged model of that name. Earlier ones stay, as users may need them."""
    run_id, experiment = run.info.run_id, run.info.experiment_id
    for left in client.search_logged_models([experiment], f"name = '{name}' and source_run_id = '{run_id}'"):
        if left.status != LoggedModelStatus.READY:  # by a mirror that was cut off
            client.delete_logged_model(left.model_id)
    which = folder.read(f"{MODELS[name]}/{RUN}")  # version 1 did not say
    trial = state.all_trials[json.loads(which)["trial"]] if which else decide(state).trial
    params = {key: str(value) for key, value in (trial.config.settings() if trial else {}).items()}
    model = client.create_logged_model(experiment, name, run_id, {"trial": trial.name} if trial else {}, params)
    with tempfile.TemporaryDirectory() as temporary:
        described = Model(artifact_path=model.artifact_location, run_id=run_id, model_id=model.model_id)
        _save_model(folder, MODELS[name], Path(temporary), described)
        client.log_model_artifacts(model.model_id, str(Path(temporary, "model")))
    note = notes.loading(state, model.model_uri, client.tracking_uri)
    client.set_logged_model_tags(model.model_id, {notes.NOTE_TAG: note})
    client.finalize_logged_model(model.model_id, "READY")
    client.log_outputs(run_id, [LoggedModelOutput(model.model_id, state.results_version)])
    if trial:
        cells = trial_tables.result_cells(state, trial, max(trial.results))
        client.log_batch(run_id, contents.revised(state, cells, f"{name}/", model.model_id))
    return model.model_id


def _save_model(folder: Folder, place: str, within: Path, described: Model) -> None:
    (stored := within / BEST).mkdir()
    (stored / MANIFEST).write_bytes(folder.read(f"{place}/{MANIFEST}") or b"")
    info = read_model_info(stored)
    for name in info.files:
        (stored / Path(name).name).write_bytes(folder.read(f"{place}/{name}") or b"")
    needs = [*_NEEDS, *info.config.model.packages, *info.config.tokeniser_packages]
    params = [ParamSpec(name, "boolean" if each is False else "long", each) for name, each in PARAMS.items()]
    texts = Schema([ColSpec("string", "context"), ColSpec("string", "question")])
    pyfunc.save_model(
        str(within / "model"),
        loader_module="qa.pyfunc",
        data_path=str(stored),
        code_paths=[str(Path(qa.__file__).parent)],
        mlflow_model=described,
        signature=ModelSignature(texts, Schema([ColSpec("string")]), ParamSchema(params)),
        input_example=pandas.DataFrame([advice.EXAMPLE]),
        pip_requirements=[f"{name}=={importlib.metadata.version(name).partition('+')[0]}" for name in needs],
    )
