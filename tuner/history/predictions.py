"""A finished trial's answers, question by question."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from qa.data.corpus import Corpus
from qa.data.split import Split
from qa.scoring.predictions import Predictions
from qa.system.errors import UserError
from qa.system.files import checksum
from tuner.history.state import SearchState
from tuner.storage.folder import Folder

DIRECTORY = "predictions"
_COLUMNS = ("id", "span", "margin", "nll")


def _name(trial: int, split: str) -> str:
    return f"{DIRECTORY}/{trial:05}{'' if split == 'dev' else f'.{split}'}.parquet"


def _checksum(file: str, table: pa.Table) -> bytes:
    """The file's name counts too, so that another trial's answers cannot pass for this one's."""
    return checksum(json.dumps([file, table.to_pydict()]).encode()).encode()


def store_predictions(folder: Folder, trial: int, name: str, found: Predictions) -> None:
    file, table = _name(trial, name), pa.table([found.ids, found.spans, found.margins, found.losses], _COLUMNS)
    folder.write_table(file, table.replace_schema_metadata({"checksum": _checksum(file, table)}))


def load_predictions(folder: Folder, trial: int, name: str, split: Split) -> Predictions:
    """In the split's order."""
    file, gold = _name(trial, name), dict(zip(split.ids, split.answers, strict=True))
    if (data := folder.read(file)) is None:
        raise UserError(f"{folder}/{file} is missing. Restore it from a copy of the search.")
    try:
        table = pq.ParquetFile(pa.BufferReader(data)).read()
        expected = (table.schema.metadata or {}).get(b"checksum")  # format version 1 has none
        if expected not in (None, _checksum(file, table)):
            raise ValueError("its checksum is wrong")
        ids, spans, margins, losses = (table[column].to_pylist() for column in _COLUMNS)
        answers = [gold[key] for key in ids]
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{folder}/{file} is damaged. Restore it from a copy of the search.") from error
    return Predictions(ids, answers, spans, np.array(margins), np.array(losses), finite=True, scoring=split.scoring)


def refuse_lost_confirmations(folder: Folder, state: SearchState, corpus: Corpus) -> None:
    """A confirmation adds to the earlier ones, and their runs' weights are not kept to answer again with."""
    splits = {"dev": corpus.dev} | ({"test": corpus.test} if corpus.test else {})
    for trial in (trial for trial in state.fresh if trial.results):
        for name, split in splits.items():
            try:
                load_predictions(folder, trial.id, name, split)
            except UserError as error:
                raise UserError(f"The answers of an earlier confirmation are needed, but {error}") from error
