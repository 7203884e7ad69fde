"""A pretrained reader, used as it is, in the place of a stored model."""

from pathlib import Path

from qa.config.model_info import ModelInfo
from qa.config.resolve import resolve
from qa.config.schema import Pretrained
from qa.pretrained.described import ENCODER, Described
from qa.pretrained.fetch import fetch

MAX_ANSWER = 30  # pieces, as in the scripts that such readers are published with


def open_reader(name: str | Path) -> tuple[Path, ModelInfo]:
    """Its files, and a manifest for them. It abstains where it finds no answer likelier than its best span."""
    folder = fetch(Pretrained(str(name), None))
    described = Described.model_validate_json((folder / ENCODER).read_bytes())
    config = resolve({"preset": "transformer", "model.checkpoint": str(name), "model.revision": described.revision})
    limits = {"max_answer": MAX_ANSWER, "max_context": min(config.max_context, described.max_context)}
    config = config.model_copy(update=limits)
    described.check(config.model_copy(update={"train": False}))
    return folder, ModelInfo(config=config, threshold=0.0, data="unknown", vectors="none", examples=0, metrics={})
