"""Which row of the word table each word reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from qa.data.arrow import map_table, write_table
from qa.system.errors import UserError

RESERVED_ROWS = 3
VOCABULARY_FILES = ("vocabulary.arrow", "vectors.npy")


@dataclass(frozen=True)
class Inputs:
    """What a model must know of its corpus."""

    vocabulary_size: int
    vector_width: int  # 0: there are no pretrained vectors


class Vocabulary:
    """Words and their frozen vectors. Several words may share a row; the reserved rows are zero."""

    def __init__(self, table: pa.Table, vectors: np.ndarray) -> None:
        self.table = table
        self.vectors = vectors

    @classmethod
    def build(cls, rows: Mapping[str, int], vectors: np.ndarray) -> "Vocabulary":
        """From each word's row in `vectors`, which has no reserved rows yet."""
        shifted = pa.array([row + RESERVED_ROWS for row in rows.values()], pa.int32())
        table = pa.table({"word": pa.array(rows, pa.string()), "row": shifted})
        return cls(table, np.pad(vectors.astype(np.float32), ((RESERVED_ROWS, 0), (0, 0))))

    @classmethod
    def empty(cls) -> "Vocabulary":
        return cls.build({}, np.empty((0, 0)))

    @classmethod
    def load(cls, folder: Path) -> "Vocabulary":
        table, vectors = (folder / name for name in VOCABULARY_FILES)
        try:
            return cls(map_table(table), np.load(vectors, mmap_mode="r"))
        except (OSError, ValueError, EOFError) as error:
            raise UserError(f"{vectors} is missing or damaged: {error}") from error

    def save(self, folder: Path) -> None:
        table, vectors = (folder / name for name in VOCABULARY_FILES)
        write_table(self.table, table)
        np.save(vectors, self.vectors)

    @property
    def inputs(self) -> Inputs:
        return Inputs(*self.vectors.shape)

    @cached_property
    def rows(self) -> dict[str, int]:
        return dict(zip(self.table["word"].to_pylist(), self.table["row"].to_pylist(), strict=True))

    def vectors_of(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self.vectors[rows])
