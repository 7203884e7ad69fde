import functools
import hashlib
import json
import shutil
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import spacy

from qa import UserError
from qa.config.schema import CorpusConfig
from qa.data import practice
from qa.data.corpus import Corpus
from qa.data.prepare import Defaults, prepare
from qa.data.split import Split
from qa.system import download
from tests.support.data import example, write_dataset, write_squad

SETTINGS = CorpusConfig()
EXAMPLES = [example("Old Town is small.", answer="Old Town", id="a"), example("Old Town is small.", id="b")]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("QA_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def data(tmp_path):
    return write_dataset(tmp_path / "data", EXAMPLES, EXAMPLES)


def test_the_report_counts_repairs_and_losses(data):
    faulty = [example("a red rope", answer="rope", start=5, id="shifted"), example("salt", "?", "wool", 0, id="lost")]
    write_squad(data / "train.json", EXAMPLES + faulty)
    write_squad(data / "dev.json", [example("wool", answer="wool")])
    info = prepare(data, "none", SETTINGS)[0].info
    train = info.splits["train"]
    assert (train.questions, train.unanswerable, train.repaired, train.not_found) == (4, 1, 1, ["lost"])
    assert (train.abstain_floor, train.ceiling_f1) == (25, 75)
    assert "'lost'" in info.warnings()[-1]


def test_the_cache_serves_the_same_file_and_never_an_edited_one(data):
    said = []
    first, again = (prepare(data, "none", SETTINGS, say=said.append)[0] for _ in range(2))
    assert (first.folder, len(said)) == (again.folder, 1)
    (data / "dev.json").write_text((data / "dev.json").read_text().replace("small", "large"))
    assert prepare(data, "none", SETTINGS)[0].dev.contexts == ["Old Town is large."]


def test_two_preparations_at_once_agree(data):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: prepare(data, "none", SETTINGS)[0], range(2))
    assert first.folder == second.folder
    assert first.dev.ids == ["a", "b"]


def test_an_interrupted_preparation_leaves_nothing_to_trust(data, cache, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(Split, "save", interrupt)
    with pytest.raises(KeyboardInterrupt):
        prepare(data, "none", SETTINGS)
    assert [path for path in (cache / "corpora").iterdir() if path.is_dir()] == []


def test_a_prepared_corpus_is_data_too(data, tmp_path):
    copy = shutil.copytree(prepare(data, "none", SETTINGS)[0].folder, tmp_path / "copy")
    assert prepare(copy, None, SETTINGS)[0].folder == copy
    with pytest.raises(UserError, match="prepared with the vectors none"):
        prepare(copy, "glove.6B.50d", SETTINGS)
    manifest = json.loads((copy / "corpus.json").read_text())
    (copy / "corpus.json").write_text(json.dumps(manifest | {"format_version": 9}))
    with pytest.raises(UserError, match="format version 9, newer"):
        Corpus(copy)


def test_the_practice_corpus_is_seeded_and_consistent():
    dev = practice.generate("dev")
    assert dev == practice.generate("dev")
    assert all(each.context.startswith(answer.text, answer.start) for each in dev for answer in each.answers)
    assert 0.3 < sum(not each.answers for each in dev) / len(dev) < 0.5
    assert not {each.context for each in dev} & {each.context for each in practice.generate("train")}


def test_only_a_default_gives_way_to_its_stand_in(monkeypatch):
    monkeypatch.setattr(practice, "generate", lambda split: EXAMPLES)
    corpus, notices = prepare(None, None, SETTINGS, Defaults(vectors="glove.6B.50d"))
    assert (corpus.info.label, corpus.info.vectors) == ("practice (generated)", "none")
    assert ["in place of the default" in notice for notice in notices] == [True, True]
    for data, vectors, defaults in [
        ("squad2", "none", Defaults()),
        ("practice", "glove.6B.50d", Defaults()),
        (None, "none", Defaults(stand_ins=False)),
    ]:
        with pytest.raises(UserError, match="QA_OFFLINE"):
            prepare(data, vectors, SETTINGS, defaults)


@pytest.fixture
def served(data, monkeypatch):
    """Serves `data` on loopback. Gives a function from a file's name to its Download, and the paths asked for."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *arguments):
            requests.append(self.path)

    monkeypatch.setenv("QA_OFFLINE", "0")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=data)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()

        def file(name):
            digest = hashlib.md5((data / name).read_bytes()).hexdigest()
            return download.Download(f"http://127.0.0.1:{server.server_port}/{name}", f"md5:{digest}")

        yield file, requests
        server.shutdown()


def test_the_defaults_download_once_with_a_progress_bar(served, data, tmp_path, monkeypatch, capsys):
    file, requests = served
    nlp = spacy.blank("en")
    nlp.vocab.set_vector("small", np.ones(2, np.float32))
    (tmp_path / "wheel/xx_test").mkdir(parents=True)
    nlp.to_disk(tmp_path / "wheel/xx_test/xx_test-3.8.0")
    shutil.make_archive(data / "pipeline", "zip", tmp_path / "wheel")
    monkeypatch.setattr(download, "SQUAD2", {name: file(f"{name}.json") for name in ("train", "dev")})
    monkeypatch.setitem(download.PIPELINES, "xx_test", file("pipeline.zip"))
    for _ in range(2):
        corpus, notices = prepare(None, None, SETTINGS, Defaults(vectors="xx_test"))
        assert (corpus.info.label, corpus.vocabulary.inputs.vector_width, notices) == ("squad2", 2, [])
    assert requests == ["/train.json", "/dev.json", "/pipeline.zip"]
    assert "100%" in capsys.readouterr().err


def test_a_glove_name_picks_its_file_from_the_archive(served, data, monkeypatch):
    with zipfile.ZipFile(data / "glove.zip", "w") as archive:
        archive.writestr("glove.6B.50d.txt", "town 1 2\n")
        archive.writestr("glove.6B.100d.txt", "town 1 2 3\n")
    monkeypatch.setitem(download.GLOVE, "glove.6B.100d", served[0]("glove.zip"))
    assert prepare(data, "glove.6B.100d", SETTINGS)[0].vocabulary.inputs.vector_width == 3


def test_a_bad_download_is_not_kept(served, data, cache):
    wanted = served[0]("train.json")
    (data / "train.json").write_text("cut short")
    with pytest.raises(UserError, match="does not have the checksum"):
        wanted.fetch()
    (data / "train.json").unlink()
    with pytest.raises(UserError, match="cannot be downloaded"):
        wanted.fetch()
    assert list((cache / "downloads").iterdir()) == []
