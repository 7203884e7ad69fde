"""What differs in the files that earlier releases stored. It is mended as they are read, and never on disk."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from qa.config.settings import Settings
from qa.scoring.held_out import articles, set_aside
from qa.system.files import stable_hash

EARLIER_RECIPES = (1, 2)  # of a corpus. What was trained on one must not be scored on other sides or folds

# Each setting that came after format version 1, with the value that does what was done before it. So a file that lacks
# one does not depend on today's default.
_COLUMNS = dict.fromkeys(("context", "question", "answer", "answer_start", "is_impossible", "id", "title"))
CORPUS_SETTINGS = {"folds": 0, "columns": _COLUMNS}
_TRAINING = {"lanes": 1, "compile": False, "crop": None, "name_swaps": 0.0, "empty_windows": None, "train": True}
_CUES = ("overlap", "word_shape", "answerability", "question_words", "question_gate", "conditioned_end")
_READER: Settings = dict.fromkeys(_CUES, False)
_MODELS = {"bidaf": _READER, "qanet": _READER | {"passes": 3}}


def config(stored: Any) -> Any:
    """A `TrainConfig`. What has not the shape of one is left for validation to refuse."""
    match stored:
        case {"model": {"name": str(name)} as model, "corpus": dict(corpus)}:
            return _TRAINING | stored | {"model": _MODELS.get(name, {}) | model, "corpus": CORPUS_SETTINGS | corpus}
    return stored


def corpus(stored: Any) -> Any:
    """A `corpus.json`. Version 1 scored all text as English, and had no checksums."""
    match stored:
        case {"settings": dict(settings)}:
            return {"scoring": "en"} | stored | {"settings": CORPUS_SETTINGS | settings}
    return stored


def split_tables(passages: Any, questions: Any) -> tuple[Any, Any]:
    """Two Arrow tables. Version 1 scored all text as English, and before version 3 a passage's key was its text."""
    marks = {b"scoring": b"en"} | (questions.schema.metadata or {})
    if "key" not in passages.column_names:
        passages, marks[b"earlier"] = passages.append_column("key", passages["text"]), b""
    return passages, questions.replace_schema_metadata(marks)


def model(stored: Settings) -> Settings:
    """A `model.json`. Version 1 did not list its files. A trained model without fingerprints had the earlier sides."""
    files = dict.fromkeys(("vocabulary.arrow", "vectors.npy", "weights.safetensors"), "")
    stored = {"scoring": "en", "checksums": files} | stored
    is_earlier = stored.get("examples") and "trained-on.npy" not in (stored["checksums"] or {})
    return stored | {"earlier_data": stored.get("data") if is_earlier else None}


def export(stored: Settings, encoding: Settings) -> Settings:
    """An `export.json`. The first exports told only their language, and that in their `encoding.json`."""
    language = encoding.get("language", "en")
    return {"corpus": CORPUS_SETTINGS | {"language": language}, "scoring": language, "earlier_data": ""} | stored


def numbered(rows: list[Any]) -> list[Any]:
    """Each row without an id was a question of its own."""
    return [replace(row, id=row.id.strip() or f"row-{number}") for number, row in enumerate(rows, 1)]


def in_dev(examples: list[Any], share: float, seed: int) -> list[bool]:
    """A single file was divided by article."""
    contexts = [example.context for example in examples]
    dev = set(set_aside([example.title for example in examples], contexts, share, "dev", seed))
    if not dev:  # every passage has more than the share
        smallest = min(dict.fromkeys(contexts), key=contexts.count)
        dev = {index for index, context in enumerate(contexts) if context == smallest}
    return [index in dev for index in range(len(examples))]


def deal(titles: Sequence[str], contexts: Sequence[str], folds: int) -> list[int]:
    """Each question's fold: the largest article first, into the emptiest. With too few articles, by passage."""
    groups = articles(titles, contexts)
    groups = groups if len(set(groups)) >= folds else list(contexts)
    sizes, fold_of, filled = Counter(groups), {}, [0] * folds
    for name in sorted(sizes, key=lambda name: (-sizes[name], stable_hash("fold", name))):
        fold_of[name] = filled.index(min(filled))
        filled[fold_of[name]] += sizes[name]
    return [fold_of[name] for name in groups]
