"""A vocabulary and its vectors in a small file.

BiDAF and QANet read a vector through one linear projection, and otherwise use only its angle to other vectors. So the
vectors are turned until the directions that the projection sees come first. Those are rounded finely, and the others,
whose errors average out in an angle, coarsely. Deflate then spends few bits on the small whole numbers.
"""

import io
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

FINE, COARSE = 40.0, 8.0  # steps for each unit of a part's root mean square
_AT_ONCE = 20_000


def pack(rows: Mapping[str, int], vectors: np.ndarray, projection: np.ndarray | None) -> bytes:
    """`projection` is [outputs, width]. Without one, every direction is rounded finely."""
    width = vectors.shape[1]
    seen = width if projection is None else min(len(projection), width)
    basis = np.eye(width, dtype=np.float32) if seen == width else np.linalg.svd(np.asarray(projection))[2]
    arrays = {"basis": basis, "rows": np.diff(np.array([0, *rows.values()], np.int32))}
    for name, directions, steps in (("fine", basis[:seen], FINE), ("coarse", basis[seen:], COARSE)):
        parts = [_rounded(vectors[at : at + _AT_ONCE] @ directions.T, steps) for at in range(0, len(vectors), _AT_ONCE)]
        arrays[name], arrays[f"{name}_scale"] = map(np.concatenate, zip(*parts, strict=True))
    arrays["words"] = np.frombuffer(json.dumps(list(rows), separators=(",", ":")).encode(), np.uint8)
    np.savez_compressed(file := io.BytesIO(), allow_pickle=False, **arrays)
    return file.getvalue()


def _rounded(part: np.ndarray, steps: float) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers, and for each row the factor that gives it back its length."""
    length = np.linalg.norm(part, axis=1, keepdims=True)
    largest = np.abs(part).max(1, keepdims=True, initial=0)
    step = np.maximum(length / max(1, part.shape[1]) ** 0.5 / steps, largest / 127)
    whole = np.rint(part / np.where(step > 0, step, 1))
    return whole.astype(np.int8), length / np.maximum(1, np.linalg.norm(whole, axis=1, keepdims=True))


class PackedLexicon:
    def __init__(self, file: Path) -> None:
        with np.load(file) as stored:
            words = json.loads(stored["words"].tobytes())
            self.rows = dict(zip(words, stored["rows"].cumsum().tolist(), strict=True))
            self._parts = [(stored[name], stored[f"{name}_scale"]) for name in ("fine", "coarse")]
            self._basis = stored["basis"]

    def vectors_of(self, rows: np.ndarray) -> np.ndarray:
        return np.concatenate([whole[rows] * scale[rows] for whole, scale in self._parts], axis=1) @ self._basis
