"""Stored models meet new text: new words, other languages, and training that starts from them."""

import json

import pytest
import torch
from safetensors.torch import load_file

import qa
from qa.data.readers import read_examples
from qa.data.vocabulary import Vocabulary
from qa.runtime.tokens import Tokenizer
from qa.runtime.words import UNKNOWN, row_of
from tests.support.commands import assert_refused
from tests.support.data import SHARED, example, needs_shared, write_squad

OWN = [example(f"A zebra ate {number} figs.", "What ate?", "zebra", id=str(number)) for number in range(8)]


@pytest.fixture(params=["none", "vectors.txt"])
def stored(request, qa_command, dataset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "vectors.txt").write_text("zebra 1 2\nthe 3 4\nfigs 5 6\n")
    settings = [
        "--set",
        "model.width=8",
        "--set",
        "model.blocks=2",
        "--set",
        "budget=32",
        "--set",
        "corpus.extra_words=1",
    ]
    assert (
        qa_command(
            "train", "qanet_fast", "--data", dataset, "--vectors", request.param, "--output", "old", *settings
        ).code
        == 0
    )
    write_squad(tmp_path / "own.json", OWN)
    return request.param


def test_training_starts_from_a_stored_models_shape_words_and_weights(stored, qa_command, tmp_path):
    command = ["train", "qanet_fast", "--data", "own.json", "--set", "start_from=old", "--set", "optimizer.lr=1e-7"]
    assert qa_command(*command, "--output", "new", "--set", "model.dropout=0.2").code == 0
    old, new = (load_file(tmp_path / name / "weights.safetensors") for name in ("old", "new"))
    torch.testing.assert_close(new, old, atol=1e-5, rtol=0)
    assert (tmp_path / "new/vocabulary.arrow").read_bytes() == (tmp_path / "old/vocabulary.arrow").read_bytes()
    assert_refused(
        qa_command(*command, "--output", "x", "--set", "model.width=16"), "does not fit the model's settings"
    )
    assert_refused(qa_command("train", "bidaf", *command[2:], "--output", "x"), "start_from old is a qanet")
    if stored == "none":
        assert qa_command(*command, "--output", "x", "--vectors", "none").code == 2
    else:
        assert qa_command(*command, "--output", "x", "--vectors", stored).code == 0
        assert row_of("figs", Vocabulary.load(tmp_path / "x").rows) != UNKNOWN


@pytest.mark.parametrize("stored", ["vectors.txt"], indirect=True)
def test_a_model_keeps_vectors_of_unseen_words_as_far_as_its_size_allows(stored, tmp_path):
    model = qa.load_model(tmp_path / "old")
    zebra, figs, unknown = (model.ask(f"It ate the {word}", "What?").margin for word in ("zebra", "figs", "qwzx"))
    assert zebra != unknown == figs


def test_the_tokeniser_follows_its_language():
    assert Tokenizer("fr")("l'eau").words == ["l'", "eau"]
    assert Tokenizer("zh")("北京 很大") == (["北", "京", "很", "大"], [0, 1, 3, 4])
    with pytest.raises(qa.UserError, match="'english'"):
        Tokenizer("english")


@needs_shared
@pytest.mark.parametrize("name", ["covid-qa.json", "huggingface.jsonl", "mrqa.jsonl.gz"])
def test_other_peoples_files_train_and_predict(name, qa_command, tmp_path):
    file, written = SHARED / "layouts" / name, tmp_path / "answers.json"
    settings = ["--set", "model.width=8", "--set", "budget=32", "--vectors", "none"]
    result = qa_command("train", "qanet_fast", "--data", file, "--output", tmp_path / "model", *settings)
    assert result.code == 0, result
    assert qa_command("predict", tmp_path / "model", file, "--output", written).code == 0
    answers, examples = json.loads(written.read_text()), read_examples(file)
    assert list(answers) == [each.id for each in examples]
    assert all(answers[each.id] and answers[each.id] in each.context for each in examples)
