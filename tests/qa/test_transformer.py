"""The transformer family, on tiny random checkpoints."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import qa
from qa.config.resolve import resolve
from qa.families import family_of
from qa.models.library import transformers
from qa.pretrained.start import start_folder
from qa.runtime.windows import cut
from qa.training import run
from qa.training.trainer import Trainer
from tests.support.data import CPU, encode, example
from tests.support.encoders import checkpoint, flags, settings


def started(corpus, values):
    trainer = Trainer(config := resolve(values), corpus, CPU)
    trainer.start_from((start_folder(config) / "weights.safetensors").read_bytes(), "weights")
    return trainer


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert"])
def test_a_reader_with_a_head_answers_as_a_plain_loop_does(kind):
    folder, library = checkpoint(kind, head=True), transformers()
    tokenizer = library.AutoTokenizer.from_pretrained(folder)
    plain, ours = library.AutoModelForQuestionAnswering.from_pretrained(folder), qa.load_model(folder)
    pairs = [("The ship Vel carried rope.", "What did Vel carry?"), ("Figs are sweet, Ona said.", "Who?")]
    for (context, question), reply in zip(pairs, ours.ask_all(pairs), strict=True):
        inputs = tokenizer(question, context, return_tensors="pt", return_token_type_ids=kind == "bert")
        output = plain(**inputs)
        start, end = output.start_logits[0].tolist(), output.end_logits[0].tolist()
        own = [place for place, text in enumerate(inputs.sequence_ids()) if text == 1]
        i, j = max(((i, j) for i in own for j in own if i <= j), key=lambda span: start[span[0]] + end[span[1]])
        assert reply.margin == pytest.approx(start[i] + end[j] - start[0] - end[0], abs=1e-4)
        assert reply.best_span == context[inputs.token_to_chars(i).start : inputs.token_to_chars(j).end].strip()


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_labels_give_back_the_answer_and_special_tokens_in_a_text_stay_text(kind, corpus, tokenizer):
    context = "😀 [SEP] </s> filler. " * 20 + "It sank in 1802, near Vel."
    family = family_of(resolve(settings(kind)), corpus.vocabulary)
    pieces = family.prepare(encode([example(context, answer="in 1802")], tokenizer, corpus.vocabulary))
    windows = cut(pieces, np.zeros(1, int), 64)
    last = windows[-1:]
    assert len(windows) > 2 and not windows.start[0]
    assert pieces.span_text(0, *(int(at[0] + last.offset[0] - 1) for at in (last.start, last.end))) == "in 1802"
    assert (3 if kind == "bert" else 2) not in pieces.passage_tokens.values


def test_it_learns(corpus):
    trainer = started(corpus, settings(budget=640))
    before = trainer.predict(corpus.dev).scores(0)["nll"]
    trainer.train_until(640)
    assert trainer.predict(corpus.dev).scores(0)["nll"] < before - 1


def test_layers_are_dropped_from_the_top_and_frozen_from_the_bottom(corpus):
    trainer = started(corpus, settings(**{"model.layers": 2, "model.frozen_layers": 1}))
    trainer.train_until(16)
    original, now = load_file(Path(checkpoint(), "model.safetensors")), trainer.model.reader.bert.state_dict()
    changed = {name for name, weight in now.items() if not torch.equal(weight, original[name])}
    assert not any("layer.2." in name for name in now) and any("layer.0." in name for name in now)
    assert changed and all("layer.1." in name for name in changed)


def test_a_span_head_is_kept_and_a_missing_one_follows_the_seed(corpus):
    def head(has_head, seed):
        return started(corpus, settings(head=has_head, seed=seed)).model.reader.qa_outputs.weight

    assert torch.equal(
        head(True, 1), load_file(Path(checkpoint("bert", True), "model.safetensors"))["qa_outputs.weight"]
    )
    assert torch.equal(head(False, 0), head(False, 0)) and not torch.equal(head(False, 0), head(False, 1))


def test_a_killed_run_ends_with_the_same_weights_though_its_checkpoint_folder_has_changed(
    corpus, tmp_path, monkeypatch
):
    source = shutil.copytree(checkpoint(), tmp_path / "source")
    config = resolve(settings(budget=40, **{"model.checkpoint": str(source)}))
    run.train(config, corpus, tmp_path / "whole", lambda line: None)
    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(run, "WEIGHTS_PER_SECOND", np.inf)

    def die(line):
        if " 24 examples" in line:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run.train(config, corpus, tmp_path / "killed", die)
    shutil.copytree(checkpoint("roberta"), source, dirs_exist_ok=True)
    run.train(config, corpus, tmp_path / "killed", (said := []).append)
    assert "Resuming at 16 examples." in said
    assert len({(tmp_path / name / "weights.safetensors").read_bytes() for name in ("whole", "killed")}) == 1


def test_a_stored_transformer_stands_alone_and_can_be_started_from(dataset, qa_command, tmp_path, monkeypatch):
    source = shutil.copytree(checkpoint(), tmp_path / "source")
    own = settings(budget=16, **{"model.checkpoint": source, "model.layers": 2})
    assert qa_command("train", "transformer", "--data", dataset, "--output", tmp_path / "a", *flags(own)).code == 0
    shutil.rmtree(source)
    monkeypatch.setenv("QA_CACHE", str(tmp_path / "empty"))
    assert len(json.loads((tmp_path / "a/model.json").read_text())["config"]["model"]["revision"]) == 40
    again = flags({"start_from": tmp_path / "a", "max_context": 64, "train": "false"})
    assert qa_command("train", "fine_tune", "--data", dataset, "--output", tmp_path / "b", *again).code == 0
    first, second = (qa.load_model(tmp_path / name).predict(dataset / "dev.json") for name in "ab")
    assert first == second and len(first) == 90


def test_a_pretrained_reader_is_evaluated_and_calibrated_from_the_command_line(dataset, qa_command, tmp_path):
    reader, dev = checkpoint(head=True), dataset / "dev.json"
    scored = qa_command("evaluate", reader, dev, "--json", "--listing", tmp_path / "all.html")
    assert json.loads(scored.out)["total"] == 90 and "FILE --output DIR" in scored.err
    assert "Give --output" in qa_command("calibrate", reader, dev).err
    assert qa_command("calibrate", reader, dev, "--output", tmp_path / "own").code == 0
    stored = qa.load_model(tmp_path / "own")
    assert stored.calibrated and stored.predict(dev) == qa.load_model(reader).predict(dev)
    assert "has no span head" in qa_command("evaluate", checkpoint(), dev).err


def edited(tmp_path, remove=None, **changes):
    folder = shutil.copytree(checkpoint(), tmp_path / "edited")
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))
    for path in folder.glob(remove or "nothing"):
        path.rename(folder / "pytorch_model.bin")
    return {"model.checkpoint": folder}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda path: {"max_context": 94}, "Set max_context=93 or less"),
        (lambda path: {"model.checkpoint": checkpoint("roberta"), "max_context": 93}, "Set max_context=92 or less"),
        (lambda path: {"model.layers": 4}, "has only 3 layers"),
        (lambda path: {"model.checkpoint": "nobody/nothing"}, "QA_OFFLINE forbids"),
        (lambda path: {"model.checkpoint": path / "absent"}, "no such folder"),
        (lambda path: edited(path, model_type="gpt2"), "not an encoder"),
        (lambda path: edited(path, model_type="bart", is_encoder_decoder=True), "not an encoder"),
        (lambda path: edited(path, model_type="mine", auto_map={"AutoModel": "x.Y"}), "none is ever run"),
        (lambda path: edited(path, num_hidden_layers=4), "do not fit its config.json"),
        (lambda path: edited(path, remove="*.safetensors"), "pickled weights are never loaded"),
        (lambda path: edited(path, remove="tokenizer.json"), "tokeni"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(change, message, dataset, qa_command, tmp_path):
    own = flags(settings() | change(tmp_path))
    result = qa_command("train", "transformer", "--data", dataset, "--output", tmp_path / "out", *own)
    assert result.code == 2 and message in result.err, result.err
    assert not (tmp_path / "out").exists()


def test_a_missing_extra_is_named(dataset, qa_command, tmp_path, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    result = qa_command("train", "transformer", "--data", dataset, "--output", tmp_path / "out")
    assert result.code == 2 and "pip install '.[transformer]'" in result.err
    assert "pip install '.[export]'" in qa_command("export", "model", "--output", tmp_path / "out").err


class Absent(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(404)
        self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


def test_an_unknown_name_and_a_hub_that_does_not_answer_are_told_apart(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Absent) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        variables = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "QA_OFFLINE": "0"}
        command = [sys.executable, "-m", "qa", "train", "transformer", "--output", tmp_path / "out"]
        unknown = subprocess.run(command, env=variables, capture_output=True, text=True)
        hub.shutdown()
    down = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert (unknown.returncode, down.returncode) == (2, 2)
    assert "the hub has no such model" in unknown.stderr and "Connect to the network" in down.stderr
