import gzip
import zipfile

import numpy as np
import pytest
import spacy

from qa import UserError
from qa.config.schema import CorpusConfig
from qa.data.prepare import prepare
from qa.data.vectors import read_pipeline, read_text
from qa.runtime.words import UNKNOWN, row_of

GLOVE = b"the 1 2\n. 3 4\n. . . 5 6\nrope 7 8e-1\nthe 9 9\n"
EXPECTED = {"the": [1, 2], ".": [3, 4], ". . .": [5, 6], "rope": pytest.approx([7, 0.8])}


def table(vocabulary):
    return {
        word: vocabulary.vectors[row_of(word, vocabulary.rows)].tolist()
        for word in vocabulary.table["word"].to_pylist()
    }


@pytest.mark.parametrize(
    "text",
    [GLOVE, b"5 2\n" + GLOVE, GLOVE.replace(b"\n", b" \n"), b"\xef\xbb\xbf" + GLOVE.replace(b"\n", b"\r\n\r\n")],
    ids=["glove", "word2vec", "fasttext", "windows"],
)
@pytest.mark.parametrize("suffix", [".txt", ".gz", ".zip"])
def test_text_formats(tmp_path, text, suffix):
    path = tmp_path / f"vectors{suffix}"
    if suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("inner.vec", text)
    else:
        path.write_bytes(gzip.compress(text) if suffix == ".gz" else text)
    assert table(read_text(path, set(), extra=10)) == EXPECTED


def test_wanted_words_and_the_first_few_are_kept(tmp_path):
    (tmp_path / "v").write_bytes(GLOVE)
    vocabulary = read_text(tmp_path / "v", {"rope"}, extra=1)
    assert list(table(vocabulary)) == ["the", "rope"]
    assert row_of("ROPE", vocabulary.rows) == row_of("rope", vocabulary.rows)
    assert row_of(".", vocabulary.rows) == UNKNOWN
    assert not vocabulary.vectors[UNKNOWN].any()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"a 1 2\nb 1\n", "line 2: 1 numbers, where the file began with 2"),
        (b"a 1\nb 1 2\n", "line 2: 2 numbers"),
        (b"a 1 2\n\nb 1 x\n", "line 3: a value is not a finite number"),
        (b"a 1 nan\n", "line 1: a value is not a finite number"),
        (b"a,1,2\n", "line 1: expected a word and its numbers"),
        (b"\xff\xfe 1 2\n", "not UTF-8"),
        (b"", "no vectors"),
        (b"a 1 2\rb 3 4\r", "lines end in CR alone"),
    ],
)
def test_broken_files_are_reported_by_line(tmp_path, text, message):
    (tmp_path / "v").write_bytes(text)
    with pytest.raises(UserError, match=message):
        read_text(tmp_path / "v", set(), extra=10)


def test_a_spacy_pipeline(tmp_path, dataset):
    nlp = spacy.blank("en")
    nlp.to_disk(tmp_path / "empty")
    for number, word in enumerate(["zebra", "unused", "town"]):
        nlp.vocab.set_vector(word, np.full(3, number + 1, np.float32))
    nlp.to_disk(tmp_path / "pipeline")
    corpus = prepare(dataset, tmp_path / "pipeline", CorpusConfig(extra_words=1))[0]
    assert table(corpus.vocabulary) == {"zebra": [1, 1, 1], "town": [3, 3, 3]}
    with pytest.raises(UserError, match="no word vectors"):
        read_pipeline(tmp_path / "empty", set(), 1)
