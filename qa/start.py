"""Starting from a stored model: `start_from` brings its architecture, its vocabulary and its weights."""

from pathlib import Path
from typing import TypeVar

from qa.config import BUILT_IN
from qa.errors import UserError
from qa.files import file_hash
from qa.model_info import read_model_info, read_verified
from qa.settings import Settings

SourceT = TypeVar("SourceT", bound=str | Path | None)


def inherited_settings(start_from: object, named_model: object) -> Settings:
    """The stored model's own settings, which lie between a preset's and the user's."""
    config = read_model_info(Path(str(start_from)).expanduser()).config
    model = config.model.name
    # A model of the user's own must be named again, or a stored file could choose which code is imported.
    if named_model != model and (named_model or model not in BUILT_IN):
        raise UserError(f"start_from {start_from} is a {model}. Name that as the model, or a preset of it.")
    return {name: value for name, value in config.settings().items() if name.startswith(("model.", "corpus.language"))}


def vectors_for(start_from: str | None, vectors: SourceT) -> str | SourceT:
    """The stored model's vocabulary, unless the user names vectors: the same ones, for the words that it lacks."""
    return start_from if vectors is None and start_from else vectors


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
