"""`qa export`, and the folder that it writes."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch

import qa
from qa.config.resolve import resolve
from qa.data.readers import read_examples
from qa.runtime import packed
from qa.runtime.exported import Reader
from qa.training import run
from tests.support.data import ROOT

ALONE = """
import json, sys
for name in ("qa", "torch", "transformers", "pyarrow", "scipy", "onnx"):
    sys.modules[name] = None
sys.path.insert(0, sys.argv[1])
from reader import Reader
reply = Reader(sys.argv[1]).candidates("Vel 😀 carried rope. " * 99, "What?")[-1]
print(json.dumps([reply.text, reply.start, reply.end]))
"""


def assert_alike(model, reader, pairs):
    for ours, theirs in zip(model.ask_all(pairs), reader.ask_all(pairs), strict=True):
        assert (theirs.margin, theirs.confidence) == pytest.approx((ours.margin, ours.confidence), abs=1e-3)
        assert (theirs.text, theirs.start) == (ours.text, ours.start)


@pytest.mark.parametrize("kind", ["bidaf", "qanet", "bert", "roberta"])
def test_each_family_exports_and_answers_alike(kind, trained, dataset, qa_command, tmp_path):
    result = qa_command("export", trained(kind), "--output", tmp_path / "out", "--check", dataset / "dev.json")
    assert "to 90 of 90 questions" in result.out, result.err
    model, pairs = qa.load_model(trained(kind)), [(e.context, e.question) for e in read_examples(dataset / "dev.json")]
    assert_alike(model, Reader(tmp_path / "out"), [*pairs[:20], ("Rope", "?")])
    shipped = qa.load_model(tmp_path / "out")
    assert shipped.evaluate(dataset / "dev.json") == pytest.approx(model.evaluate(dataset / "dev.json"), abs=0.01)
    assert shipped.predict(dataset / "dev.json") == model.predict(dataset / "dev.json")
    assert "was trained on all 500" in qa_command("evaluate", tmp_path / "out", dataset / "train.json").err
    if kind in ("bidaf", "bert"):
        alone = subprocess.run([sys.executable, "-c", ALONE, tmp_path / "out"], capture_output=True, cwd=tmp_path)
        assert not alone.returncode, alone.stderr.decode()
        text, start, end = json.loads(alone.stdout)
        assert text == ("Vel 😀 carried rope. " * 99)[start:end] != ""


@pytest.mark.parametrize("preset", ["bidaf_char", "qanet_layer_dropout", "le_simple", "qanet_cropped"])
def test_models_export_for_contexts_of_any_length(preset, corpus, qa_command, tmp_path):
    blocks = {} if preset == "bidaf_char" else {"model.blocks": 1}
    config = resolve({"preset": preset, "model.width": 8, "budget": 8, "max_context": 2000} | blocks)
    run.train(config, corpus, tmp_path / "model", lambda line: None)
    result = qa_command("export", tmp_path / "model", "--output", tmp_path / "out")
    assert result.code == 0, result.err
    asked = " ".join(corpus.dev.contexts)[:6000], "What?"
    assert Reader(tmp_path / "out").ask(*asked).margin == pytest.approx(
        qa.load_model(tmp_path / "model").ask(*asked).margin, abs=1e-3
    )


@pytest.mark.parametrize("kind", ["bidaf", "bert"])
def test_weights_can_be_rounded_to_8_bits(kind, trained, qa_command, tmp_path):
    import onnx

    result = qa_command("export", trained(kind), "--output", tmp_path / "out", "--int8")
    assert result.code == 0, result.err
    assert onnx.TensorProto.INT8 in {
        each.data_type for each in onnx.load(tmp_path / "out/network.onnx").graph.initializer
    }


def test_a_model_of_the_first_release_exports_and_is_timed(qa_command, tmp_path):
    old, dev = ROOT / "tests/fixtures/v1/model", ROOT / "tests/fixtures/v1/dev.json"
    assert "is not calibrated" in qa_command("export", old, "--output", tmp_path / "out").err
    assert not Reader(tmp_path / "out").calibrated
    for model in (old, tmp_path / "out"):
        timed = json.loads(qa_command("bench", model, dev, "--json").out)
        assert timed["questions"] == len(read_examples(dev))
        assert 0 < timed["median_ms"] <= timed["p95_ms"] and timed["peak_memory_mb"] > 0
    assert "is an export" in qa_command("calibrate", tmp_path / "out", dev).err
    assert "is an export" in qa_command("export", tmp_path / "out", "--output", tmp_path / "again").err
    (tmp_path / "out/words.npz").write_bytes(b"")
    with pytest.raises(qa.UserError, match=r"words\.npz is missing or damaged"):
        Reader(tmp_path / "out")


def test_an_export_of_the_last_release_is_scored_as_its_model_is(qa_command):
    old = ROOT / "tests/fixtures/v2"
    scored = qa_command("evaluate", old / "export", old / "dev.json", "--json")
    assert json.loads(scored.out)["f1"] == pytest.approx(qa.load_model(old / "model").evaluate(old / "dev.json")["f1"])
    assert "does not record which questions" in scored.err


class Odd(torch.nn.Module):
    def __init__(self, inputs, fault: str):
        super().__init__()
        self.words, self.fault = qa.WordVectors(inputs), fault

    def forward(self, batch):
        x = self.words(batch.words)[batch.context.tokens]
        x = x.cummax(1).values if self.fault == "operation" else x * int(x.shape[1]) / 9
        return qa.SpanLogits(x[..., 0], x[..., 1])


@pytest.mark.parametrize(("fault", "message"), [("operation", "aten::cummax"), ("length", "gives other scores")])
def test_what_cannot_be_exported_is_refused_and_leaves_nothing(fault, message, corpus, qa_command, tmp_path):
    config = resolve({"model": f"{__name__}:Odd", "model.fault": fault, "budget": 8})
    run.train(config, corpus, tmp_path / "model", lambda line: None)
    result = qa_command("export", tmp_path / "model", "--output", tmp_path / "out", "--allow-import", __name__)
    assert result.code == 2 and message in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_an_export_that_rounding_has_spoiled_is_refused(qa_command, tmp_path, monkeypatch, trained):
    real = Reader._run
    monkeypatch.setattr(Reader, "_run", lambda *asked: (found := real(*asked))._replace(start=-found.start))
    result = qa_command("export", trained("bidaf"), "--output", tmp_path / "out")
    assert result.code == 2 and "differs too much" in result.err and not list(tmp_path.iterdir())


def test_packed_vectors_keep_their_projection_and_their_angles(tmp_path):
    rng = np.random.RandomState(0)
    vectors, projection = rng.randn(500, 300).astype(np.float32), rng.randn(64, 300).astype(np.float32)
    vectors[0] = 0
    rows = {f"wörd\n{number}": number % 500 for number in range(600)}
    (tmp_path / "words.npz").write_bytes(packed.pack(rows, vectors, projection))
    lexicon = packed.PackedLexicon(tmp_path / "words.npz")
    found = lexicon.vectors_of(np.arange(500))
    assert lexicon.rows == rows and not found[0].any()
    assert np.std((found - vectors) @ projection.T) < 0.01 * np.std(vectors @ projection.T)
    assert np.abs(found @ found.T - vectors @ vectors.T).max() < 0.02 * 300
    assert (tmp_path / "words.npz").stat().st_size - 4 * 300**2 < vectors.nbytes / 5
