"""Pretrained word vectors, from a text file or a spaCy pipeline.

Both readers keep the `wanted` words, and the source's first `extra` words (its most frequent) for text met later.
"""

import codecs
import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator, Set
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from qa.data.vocabulary import Vocabulary
from qa.system import limits
from qa.system.errors import UserError

_NUMBER = re.compile(rb"[-+]*\.?\d")


def read_pipeline(folder: Path, wanted: Set[str], extra: int) -> Vocabulary:
    from spacy.vocab import Vocab

    try:
        vocab = Vocab().from_disk(folder / "vocab", exclude=["lookups"])
    except (OSError, ValueError, EOFError) as error:
        raise UserError(f"{folder} is not a readable spaCy pipeline: {error}") from error
    if not vocab.vectors.key2row:
        raise UserError(f"The spaCy pipeline {folder} has no word vectors. Its md and lg sizes have.")
    rows = {
        word: row
        for rank, (key, row) in enumerate(vocab.vectors.key2row.items())
        if key in vocab.strings and ((word := vocab.strings[key]) in wanted or rank < extra)
    }
    used, renumbered = np.unique(np.array(list(rows.values()), np.int64), return_inverse=True)
    return Vocabulary.build(dict(zip(rows, renumbered.tolist(), strict=True)), np.asarray(vocab.vectors.data)[used])


def read_text(path: Path, wanted: Set[str], extra: int, member: str | None = None) -> Vocabulary:
    """GloVe's, word2vec's or fastText's text format, streamed. `member` chooses among the files of a zip."""
    vectors: dict[str, np.ndarray] = {}
    width = 0
    try:
        with _open(path, member) as file:
            for rank, (number, word, values) in enumerate(_entries(file, path)):
                width = width or values.count(b" ") + 1
                if word not in vectors and (rank < extra or word in wanted):
                    vectors[word] = _parse(values, f"{path}, line {number}")
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise UserError(f"{path} cannot be read: {error}.") from error
    if not width:
        raise UserError(f"{path} has no vectors.")
    table = np.array(list(vectors.values()), np.float32).reshape(-1, width)
    return Vocabulary.build({word: row for row, word in enumerate(vectors)}, table)


@contextmanager
def _open(path: Path, member: str | None) -> Iterator[IO[bytes] | gzip.GzipFile]:
    if path.suffix.lower() != ".zip":
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file
        return
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if member is None and len(names) != 1:
            raise UserError(f"{path} holds {len(names)} files. Unpack the one that you want, and name it.")
        with archive.open(member or names[0]) as file:
            yield file


def _entries(file: IO[bytes] | gzip.GzipFile, path: Path) -> Iterator[tuple[int, str, bytes]]:
    """Line number, word and unparsed values. The first line fixes the width; a word may contain spaces."""
    width = 0
    for number, raw in enumerate(iter(partial(file.readline, limits.VECTOR_LINE_BYTES), b""), 1):
        if number == 1 and b"\r" in raw.strip() and b"\0" not in raw:
            raise UserError(f"{path}: its lines end in CR alone. Save it with LF or CRLF.")
        if len(raw) == limits.VECTOR_LINE_BYTES:
            raise UserError(f"{path}, line {number}: over the limit of {len(raw):,} bytes. Is it a text file?")
        line = raw.removeprefix(codecs.BOM_UTF8).strip().replace(b"\t", b" ")
        if not line:
            continue
        if not width:
            fields = line.split()
            is_header = len(fields) == 2 and all(field.isdigit() for field in fields)
            width = int(fields[1]) if is_header else len(fields) - 1
            if not width:
                raise UserError(f"{path}, line {number}: expected a word and its numbers, separated by spaces.")
            if is_header:
                continue
        if line.count(b" ") == width:
            word, _, values = line.partition(b" ")
        else:
            fields = line.split()
            word, values = b" ".join(fields[:-width]), b" ".join(fields[-width:])
            if not word or (len(fields) > width + 1 and _NUMBER.match(fields[-width - 1])):
                raise UserError(f"{path}, line {number}: {len(fields) - 1} numbers, where the file began with {width}.")
        try:
            yield number, word.decode(), values
        except UnicodeDecodeError as error:
            raise UserError(f"{path}, line {number}: not UTF-8 text. Binary vector files are not read.") from error


def _parse(values: bytes, where: str) -> np.ndarray:
    try:
        return np.asarray_chkfinite(np.array(values.split(b" "), np.float32))
    except ValueError as error:
        raise UserError(f"{where}: a value is not a finite number.") from error
