"""A finished trial's answers, question by question."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from qa.data.split import Split
from qa.errors import UserError
from qa.predictions import Predictions
from tuner.storage.folder import Folder
from tuner.storage.tables import write_table


def _name(trial: int, split: str) -> str:
    return f"predictions/{trial:05}{'' if split == 'dev' else f'.{split}'}.parquet"


def store_predictions(folder: Folder, trial: int, name: str, found: Predictions) -> None:
    table = pa.table({"id": found.ids, "span": found.spans, "margin": found.margins, "nll": found.losses})
    write_table(folder, _name(trial, name), table)


def load_predictions(folder: Folder, trial: int, name: str, split: Split) -> Predictions:
    """In the split's order."""
    try:
        table = pq.ParquetFile(pa.BufferReader(folder.read(_name(trial, name)) or b"")).read().to_pydict()
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{folder}/{_name(trial, name)} is missing or damaged. Copy the whole folder again.") from error
    gold = dict(zip(split.ids, split.answers, strict=True))
    margins, losses = np.array(table["margin"]), np.array(table["nll"])
    return Predictions(
        table["id"], [gold[key] for key in table["id"]], table["span"], margins, losses, True, split.scoring
    )
