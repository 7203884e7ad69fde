"""`training.json`: what a run of `qa train` began with. It can be read without torch."""

from pathlib import Path

from qa.config.schema import TrainConfig
from qa.config.settings import Config, validate
from qa.system.files import read_manifest

FORMAT_VERSION = 1
RECORD = "training.json"
FINGERPRINT, REVISION = "corpus fingerprint", "checkpoint revision"
START = "the starting weights' checksum"


class RunRecord(Config):
    format_version: int = FORMAT_VERSION
    config: TrainConfig
    sources: dict[str, str]  # the data's and the vectors' names, and the keys above


def read_record(output: Path) -> RunRecord | None:
    if not (output / RECORD).is_file():
        return None
    return validate(RunRecord, read_manifest(output / RECORD, "training run", FORMAT_VERSION), f"{output / RECORD}: ")


def as_begun(config: TrainConfig, record: RunRecord | None) -> TrainConfig:
    """Under `max_answer: auto`, a run keeps the limit that it began with."""
    if record and config.max_answer == "auto":
        return config.model_copy(update={"max_answer": record.config.max_answer})
    return config
