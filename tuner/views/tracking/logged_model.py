"""A trained model as one of MLflow's logged models."""

import importlib.metadata
import tempfile
from pathlib import Path

import pandas
from mlflow import MlflowClient, pyfunc
from mlflow.entities import LoggedModelOutput, LoggedModelStatus
from mlflow.environment_variables import MLFLOW_HTTP_REQUEST_TIMEOUT
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

import qa
from qa.config.model_info import MANIFEST, read_model_info
from qa.pyfunc import PARAMS
from qa.scoring import names
from tuner.evidence.findings import Findings
from tuner.history.models import BEST
from tuner.storage.folder import Folder
from tuner.views import advice
from tuner.views.best_model import run_for
from tuner.views.tracking import contents, notes
from tuner.views.tracking.board import Pages

_NEEDS = ("torch", "numpy", "pyarrow", "pydantic", "safetensors", "pyyaml", "psutil", "filelock")  # `qa` is copied in
_UPLOAD_SECONDS = 900


def log_model(client: MlflowClient, pages: Pages, name: str, findings: Findings, place: str) -> str:
    """`runs:/RUN_ID/NAME` loads the newest logged model of that name. Earlier ones stay, as users may need them."""
    experiment, run_id, state, trial = pages.experiment, pages.run, findings.state, run_for(findings, place)
    assert trial is not None
    for left in client.search_logged_models([experiment], f"name = '{name}' and source_run_id = '{run_id}'"):
        if left.status != LoggedModelStatus.READY:  # by a mirror that was cut off
            client.delete_logged_model(left.model_id)
    params = {key: str(value) for key, value in trial.config.settings().items()}
    model = client.create_logged_model(experiment, name, run_id, {"trial": trial.name}, params)
    with tempfile.TemporaryDirectory() as temporary:
        described = Model(artifact_path=model.artifact_location, run_id=run_id, model_id=model.model_id)
        _save_model(findings.folder, place, Path(temporary), described)
        _upload(client, model.model_id, Path(temporary, "model"))
    note = notes.loading(state, model.model_uri, client.tracking_uri)
    client.set_logged_model_tags(model.model_id, {notes.NOTE_TAG: note})
    client.finalize_logged_model(model.model_id, "READY")
    client.log_outputs(run_id, [LoggedModelOutput(model.model_id, state.results_version)])
    cells = names.cells(trial.results[max(trial.results)].metrics, [names.F1, names.EM])
    client.log_batch(run_id, contents.revised(state, cells, "model/", model=model.model_id))
    return model.model_id


def _upload(client: MlflowClient, model: str, files: Path) -> None:
    """A server answers only once it has passed a whole file on to its own storage, which may take minutes."""
    usual = MLFLOW_HTTP_REQUEST_TIMEOUT.get()
    MLFLOW_HTTP_REQUEST_TIMEOUT.set(max(usual, _UPLOAD_SECONDS))
    try:
        client.log_model_artifacts(model, str(files))
    finally:
        MLFLOW_HTTP_REQUEST_TIMEOUT.set(usual)


def _save_model(folder: Folder, place: str, within: Path, described: Model) -> None:
    (stored := within / BEST).mkdir()
    (stored / MANIFEST).write_bytes(folder.read(f"{place}/{MANIFEST}") or b"")
    info = read_model_info(stored)
    for name in info.checksums:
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
