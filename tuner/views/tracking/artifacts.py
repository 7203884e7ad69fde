"""What the parent run holds: the report, the search file, and the winner as an MLflow model."""

import hashlib
import importlib.metadata
import tempfile
from pathlib import Path

from mlflow import MlflowClient, pyfunc
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema

import qa
from qa.data.vocabulary import VOCABULARY_FILES
from qa.model_info import MANIFEST, WEIGHTS
from tuner.spec.search_spec import SearchSpec
from tuner.storage.folder import Folder
from tuner.views import reproduce
from tuner.views.results import BEST, REPORT

MODEL = "model"
_NEEDS = ("torch", "spacy", "numpy", "pyarrow", "pydantic", "safetensors", "pyyaml")  # to answer; `qa` is copied in


def log_artifacts(client: MlflowClient, run: str, folder: Folder, spec: SearchSpec) -> None:
    """A tag with each one's digest is set last, so nothing is sent twice and nothing stays half sent."""
    tags = client.get_run(run).data.tags
    texts = {"search.yaml": reproduce.search_file(spec).encode(), REPORT: folder.read(REPORT)}
    for name, data in (texts | {MODEL: folder.read(f"{BEST}/{MANIFEST}")}).items():
        tag, digest = f"artifact.{name}", hashlib.sha256(data or b"").hexdigest()[:16]
        if data is None or tags.get(tag) == digest:
            continue
        with tempfile.TemporaryDirectory() as temporary:
            staged = Path(temporary, "staged")
            staged.mkdir()
            if name == MODEL:
                _save_model(folder, Path(temporary, BEST), staged / MODEL)
            else:
                (staged / name).write_bytes(data)
            client.log_artifacts(run, str(staged))
        client.set_tag(run, tag, digest)


def _save_model(folder: Folder, stored: Path, target: Path) -> None:
    stored.mkdir()
    for name in (*VOCABULARY_FILES, WEIGHTS, MANIFEST):
        (stored / name).write_bytes(folder.read(f"{BEST}/{name}") or b"")
    texts = Schema([ColSpec("string", "context"), ColSpec("string", "question")])
    pyfunc.save_model(
        str(target),
        loader_module="qa.pyfunc",
        data_path=str(stored),
        code_paths=[str(Path(qa.__file__).parent)],
        signature=ModelSignature(texts, Schema([ColSpec("string")])),
        pip_requirements=[f"{name}=={importlib.metadata.version(name).partition('+')[0]}" for name in _NEEDS],
    )
