"""The manifests of a stored model and of its training, which can be read without torch."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from qa.config import upgrade
from qa.config.schema import TrainConfig
from qa.config.settings import Config, validate
from qa.scoring.languages import ENGLISH
from qa.system.files import read_manifest, verify

FORMAT_VERSION = 2
MANIFEST, WEIGHTS = "model.json", "weights.safetensors"
TRAINED_ON = "trained-on.npy"  # see `qa.stored.trained_on`
RECORD, RECORD_VERSION = "training.json", 1
FINGERPRINT, REVISION = "corpus fingerprint", "checkpoint revision"
START = "the starting weights' checksum"
StoredConfig = Annotated[TrainConfig, BeforeValidator(upgrade.config)]


class ModelInfo(Config):
    format_version: int = FORMAT_VERSION
    config: StoredConfig
    threshold: float | None  # fitted; None: the model always answers
    data: str
    vectors: str
    examples: int
    metrics: dict[str, float]  # without the fitted threshold
    source_hash: str | None = None  # of the user's own model or parts
    scoring: str = ENGLISH  # the language whose rules gave the metrics and the threshold
    calibration: tuple[list[float], list[float]] | None = None  # see `qa.runtime.confidence`
    checksums: dict[str, str] = {}  # of the other files, by name
    earlier_data: str | None = Field(None, exclude=True)  # its `data`, if a release without fingerprints trained it


def is_stored_model(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def read_model_info(folder: Path) -> ModelInfo:
    manifest = read_manifest(folder / MANIFEST, "stored model", FORMAT_VERSION)
    return validate(ModelInfo, upgrade.model(manifest), f"{folder / MANIFEST}: ")


def read_verified(folder: Path) -> ModelInfo:
    """The manifest of a model whose files are about to be used."""
    info = read_model_info(folder)
    verify(folder, info.checksums)
    return info


class RunRecord(Config):
    """What a run of `qa train` began with."""

    format_version: int = RECORD_VERSION
    config: StoredConfig
    sources: dict[str, str]  # the data's and the vectors' names, and the keys above


def read_record(output: Path) -> RunRecord | None:
    if not (output / RECORD).is_file():
        return None
    return validate(RunRecord, read_manifest(output / RECORD, "training run", RECORD_VERSION), f"{output / RECORD}: ")


def as_begun(config: TrainConfig, record: RunRecord | None) -> TrainConfig:
    """Under `max_answer: auto`, a run keeps the limit that it began with."""
    if record and config.max_answer == "auto":
        return config.model_copy(update={"max_answer": record.config.max_answer})
    return config
