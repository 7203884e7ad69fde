"""A stored model's manifest, which can be read without torch."""

from pathlib import Path

from qa.config.schema import TrainConfig
from qa.config.settings import Config, validate
from qa.scoring.languages import ENGLISH
from qa.system.checksums import verify
from qa.system.files import read_manifest

FORMAT_VERSION = 2
MANIFEST, WEIGHTS = "model.json", "weights.safetensors"
TRAINED_ON = "trained-on.npy"  # see `qa.stored.trained_on`


class ModelInfo(Config):
    format_version: int = FORMAT_VERSION
    config: TrainConfig
    threshold: float | None  # fitted; None: the model always answers
    data: str
    vectors: str
    examples: int
    metrics: dict[str, float]  # without the fitted threshold
    source_hash: str | None = None  # of the user's own model
    scoring: str = ENGLISH  # the language whose rules gave the metrics and the threshold
    calibration: tuple[list[float], list[float]] | None = None  # see `qa.runtime.confidence`
    checksums: dict[str, str] = {}  # of the other files, by name

    @property
    def files(self) -> list[str]:
        """All but the manifest. Format version 1 did not list them."""
        return list(self.checksums) or ["vocabulary.arrow", "vectors.npy", WEIGHTS]


def is_stored_model(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def read_model_info(folder: Path) -> ModelInfo:
    manifest = read_manifest(folder / MANIFEST, "stored model", FORMAT_VERSION)
    return validate(ModelInfo, manifest, f"{folder / MANIFEST}: ")


def read_verified(folder: Path) -> ModelInfo:
    """The manifest of a model whose files are about to be used."""
    info = read_model_info(folder)
    verify(folder, info.checksums)
    return info
