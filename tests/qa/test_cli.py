import json
import re
import shutil

import pytest
import torch
from safetensors.torch import load_file

import qa
from qa.data.readers import read_examples
from qa.training.trainer import Trainer
from tests.support.commands import assert_refused
from tests.support.data import ROOT, example, write_dataset, write_squad

SMALL = ["--vectors", "none", "--set", "model.width=16", "--set", "budget=320"]


@pytest.fixture
def model(qa_command, dataset, tmp_path):
    result = qa_command("train", "qanet_fast", "--data", dataset, "--output", tmp_path / "my model", *SMALL)
    assert result.code == 0, result
    assert "All 90 dev questions" in result.out
    return tmp_path / "my model"


def test_evaluate_equals_the_score_of_what_predict_writes(qa_command, model, dataset, tmp_path):
    dev, written = dataset / "dev.json", tmp_path / "out/predictions.json"
    assert qa_command("predict", model, dev, "--output", written).code == 0
    scored = json.loads(qa_command("score", dev, written).out)
    evaluated = json.loads(qa_command("evaluate", model, dev, "--json").out)
    assert evaluated.items() >= scored.items()
    assert {"nll", "avna", "span_f1"} < evaluated.keys()
    assert evaluated["f1"] >= json.loads((model / "model.json").read_text())["metrics"]["dev/f1"]
    answers = json.loads(written.read_text())
    assert all(answers[each.id] in each.context for each in read_examples(dev))


def test_training_ends_with_the_intervals_of_its_scores(qa_command, dataset, tmp_path):
    said = qa_command("train", "qanet_fast", "--data", dataset, "--output", tmp_path / "model", *SMALL).out
    [(f1, low, high)] = re.findall(r"questions: F1 ([\d.]+).*interval is (\S+) to (\S+) for F1", said, re.DOTALL)
    assert float(low) < float(f1) < float(high)
    manifest = tmp_path / "model/model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"threshold": 0.0}))
    unfitted = qa.load_model(tmp_path / "model").evaluate(dataset / "dev.json")
    assert "{f1_low:.1f} to {f1_high:.1f} for unfitted F1".format(**unfitted) in said


def test_a_repeated_command_resumes_to_the_same_weights(qa_command, model, dataset, tmp_path, monkeypatch):
    command = ["train", "qanet_fast", "--data", dataset, "--output", tmp_path / "second", *SMALL]
    real, trained = Trainer.train_until, []

    def interrupted_once(self, examples, seconds):
        if len(trained) == 3:
            trained.append(0)
            raise KeyboardInterrupt
        trained.append((stretch := real(self, examples, 0)).examples)
        return stretch

    monkeypatch.setattr(Trainer, "train_until", interrupted_once)
    assert qa_command(*command).code == 130
    assert "Resuming at" in qa_command(*command).out
    assert sum(trained) == 320
    weights = (load_file(folder / "weights.safetensors") for folder in (model, tmp_path / "second"))
    torch.testing.assert_close(*weights, atol=0, rtol=0)
    assert_refused(qa_command(*command, "--set", "model.width=32"), "model.width was 16 and is now 32")


def test_data_without_unanswerable_questions_gives_a_model_that_always_answers(qa_command, dataset, tmp_path):
    examples = [each for each in read_examples(dataset / "dev.json") if each.answers]
    folder = write_dataset(tmp_path / "data", examples[13:], examples[:13])
    result = qa_command(
        "train", "bidaf", "--data", folder, "--output", tmp_path / "model", *SMALL[:4], "--set", "budget=1"
    )
    assert "will never abstain" in result.out and "not calibrated" in result.out
    assert not qa.load_model(tmp_path / "model").calibrated
    assert all(qa.load_model(tmp_path / "model").predict(dataset / "dev.json").values())


def test_mistakes_get_one_line_and_exit_2(qa_command, model, dataset, tmp_path):
    dev = dataset / "dev.json"
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.txt").write_text("keep")
    torn = shutil.copytree(model, tmp_path / "torn")
    (torn / "weights.safetensors").write_bytes(b"torn")
    train = ["train", "bidaf", "--output", tmp_path / "new"]
    for arguments, message in [
        (["train", "bidafff", "--output", "x"], "Did you mean 'bidaf'"),
        ([*train, "--set", "width"], "KEY=VALUE"),
        ([*train, "--data", tmp_path / "absent"], "does not exist"),
        ([*train, "--data", tmp_path / "mine"], "has no train file"),
        ([*train, "--data", dataset, "--vectors", "glove.6B.51d"], "Did you mean 'glove.6B.50d'"),
        (["predict", model], "Give either"),
        (["predict", model, dev, "--output", dev], "is an input of this command"),
        (["predict", model, "--context", " ", "--question", "Why?"], "context is empty"),
        (["evaluate", tmp_path, dev], "is not a stored model"),
        (["evaluate", torn, dev], "weights.safetensors is damaged"),
        (["score", dev, dev], "must map each question's id"),
        (["score", tmp_path / "absent.json", dev], "No such file"),
    ]:
        assert_refused(qa_command(*arguments), message)
    assert not (tmp_path / "new").exists()
    assert qa_command("train", "bidaf", "--data", dataset, "--output", tmp_path / "mine", *SMALL).code == 2
    assert [path.name for path in (tmp_path / "mine").iterdir()] == ["notes.txt"]


def test_training_from_a_prepared_corpus_needs_no_spacy_and_no_search_library(shell, corpus):
    arguments = ["train", "bidaf_fast", "--data", corpus.folder, "--output", "model", "--threads", 1, *SMALL]
    imported = {
        line.rpartition("|")[2].strip() for line in shell.run("-Ximporttime", "-m", "qa", *arguments).err.splitlines()
    }
    assert "torch" in imported
    assert not imported & {"spacy", "ray", "optuna", "mlflow", "tuner"}


def test_a_stored_model_imports_only_code_that_is_allowed(qa_command, shell, corpus, monkeypatch):
    source = shell.folder / "my_reader.py"
    source.write_text((ROOT / "examples/gru_reader.py").read_text())
    (shell.folder / "run.yaml").write_text("model: my_reader:build\nmodel.hidden: 8\nbudget: 64")
    monkeypatch.chdir(shell.folder)
    monkeypatch.syspath_prepend(shell.folder)
    assert qa_command("train", "run.yaml", "--data", corpus.folder, "--output", "model").code == 0
    source.write_text(source.read_text() + "\nopen('imported', 'w').close()\n")
    ask = ["-m", "qa", "predict", "model", "--context", "It carried rope.", "--question", "What?"]
    assert_refused(shell.run(*ask, "--allow-import", "other", code=2), "--allow-import my_reader")
    assert not (shell.folder / "imported").exists()
    with pytest.warns(UserWarning, match="source of my_reader has changed"):
        reply = qa.load_model("model", allow_import=["my_reader"]).ask("It carried rope.", "What?")
    assert reply.best_span
    assert reply.best_span in "It carried rope."


def test_score_says_whose_rules_it_used_on_text_that_is_not_english(qa_command, tmp_path):
    asked = example("Gestern hat der Nachbar das Auto verkauft.", "Was hat der Nachbar verkauft?", "das Auto")
    (answers := tmp_path / "answers.json").write_text('{"q": "Auto"}')
    command = ["score", write_squad(tmp_path / "de.json", [asked]), answers]
    unasked, german = qa_command(*command), qa_command(*command, "--language", "de")
    assert json.loads(unasked.out)["exact"] == 0 and "English rules" in unasked.err
    assert json.loads(german.out)["exact"] == 100 and not german.err + qa_command(*command, "--language", "en").err
