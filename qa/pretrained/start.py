"""What a run starts from: random weights, a pretrained encoder, or the stored model in `start_from`.

A stored model brings its architecture, its vocabulary and its weights.
"""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

from qa.config.model_info import ModelInfo, read_verified
from qa.config.resolve import resolve
from qa.config.schema import Pretrained, TrainConfig
from qa.models import library
from qa.pretrained.described import ENCODER, Described
from qa.pretrained.fetch import fetch
from qa.system.errors import UserError
from qa.system.files import file_hash

MAX_ANSWER = 30  # pieces, as in the scripts that pretrained readers are published with
Assets = Callable[[TrainConfig], dict[str, bytes]]  # `assets_of`, or another source of the same files
SourceT = TypeVar("SourceT", bound=str | Path | None)


def start_folder(config: TrainConfig, revision: str | None = None) -> Path | None:
    """Where those files are, fetched if need be. `revision` is the one that a run began with."""
    if config.start_from:
        read_verified(folder := Path(config.start_from).expanduser())
        return folder
    source = config.model.pretrained
    return fetch(source._replace(revision=source.revision or revision)) if source else None


def assets_of(config: TrainConfig, folder: Path | None = None) -> dict[str, bytes]:
    """The files without which its model cannot be built. `folder` is its `start_folder`, if that is known."""
    if not config.model.assets or not (folder := folder or start_folder(config)):
        return {}
    return {name: (folder / name).read_bytes() for name in config.model.assets}


def refuse_unfit(config: TrainConfig, assets: Mapping[str, bytes]) -> None:
    if ENCODER in assets:
        library.require()
        Described.model_validate_json(assets[ENCODER]).check(config)


def refuse_nothing_to_score(config: TrainConfig) -> None:
    if not config.train and not config.start_key:
        raise UserError("With train: false, there must be a trained model to score. Add --set start_from=MODEL.")


def revision_in(assets: Mapping[str, bytes]) -> str | None:
    return Described.model_validate_json(assets[ENCODER]).revision if ENCODER in assets else None


def vectors_for(configs: Iterable[TrainConfig], vectors: SourceT) -> str | SourceT:
    """A stored model's vocabulary, unless the user names vectors: the same ones, for the words that it lacks."""
    if vectors is not None:
        return vectors
    starts = [config.start_from for config in configs if config.model.reads_vectors]
    return next(filter(None, starts), vectors) if starts else "none"


def check_vocabulary(start_from: str, corpus_folder: Path, vectors: str) -> None:
    folder = Path(start_from).expanduser()
    trained_with = read_verified(folder).vectors
    # Learned vectors are rows of the weights, so they fit only the very same vocabulary.
    same_rows = file_hash(folder / "vocabulary.arrow") == file_hash(corpus_folder / "vocabulary.arrow")
    if trained_with != vectors or (vectors == "none" and not same_rows):
        raise UserError(
            f"start_from {start_from} has its own vocabulary (vectors: {trained_with}). "
            "Leave --vectors out, and give --data as files rather than as a prepared corpus."
        )


def open_reader(name: str | Path) -> tuple[Path, ModelInfo]:
    """A pretrained reader's files, and a manifest for them. It abstains where no answer is likelier than a span."""
    folder = fetch(Pretrained(str(name), None))
    described = Described.model_validate_json((folder / ENCODER).read_bytes())
    config = resolve({"preset": "transformer", "model.checkpoint": str(name), "model.revision": described.revision})
    limits = {"max_answer": MAX_ANSWER, "max_context": min(config.max_context, described.max_context)}
    config = config.model_copy(update=limits)
    described.check(config.model_copy(update={"train": False}))
    return folder, ModelInfo(config=config, threshold=0.0, data="unknown", vectors="none", examples=0, metrics={})
