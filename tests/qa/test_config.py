import pytest

from qa import UserError
from qa.config.presets import PRESETS
from qa.config.resolve import load_config, resolve
from qa.config.settings import parse_assignments


def test_yaml_and_set_give_the_same_config(tmp_path):
    file = tmp_path / "run.yaml"
    file.write_bytes(b"\xef\xbb\xbfpreset: bidaf\r\noptimizer:\r\n  lr: 1e-3\r\nmodel.width: 8\r\nbudget: 2e4\r\n")
    typed = load_config("bidaf", parse_assignments(["optimizer.lr=1e-3", "model={width: 8}", "budget=20_000"]))
    assert load_config(file) == typed
    assert (typed.optimizer.lr, typed.model.width, typed.budget) == (0.001, 8, 20_000)
    assert parse_assignments(["x=1e-3"]) == {"x": 0.001}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"preset": "qanet_smal"}, "Did you mean 'qanet_small'"),
        ({"model.haeds": 2}, "Did you mean 'model.heads'"),
        ({"heads": 2}, "Did you mean 'model.heads'"),
        ({"model": "qnet"}, "Did you mean 'qanet'"),
        ({"preset": "bidaf", "model.heads": 2}, "model.heads does not apply to the model bidaf"),
        ({"model.fusion": True}, "model.fusion does not apply to the model qanet"),
        ({"model.heads": 3}, "model.heads 3 does not divide model.width 128"),
        ({"model.kernel_size": 4}, "must be odd"),
        ({"model.dropout": 1}, "model.dropout is 1: input should be less than 1"),
        ({"optimizer.lr": float("nan")}, "optimizer.lr is nan"),
        ({"optimizer": "sgd"}, "optimizer.name is 'sgd'"),
        ({"batch_size": 2, "accumulation": 4}, "cannot split"),
        ({"model.width": 8, "model": {"width": 16}}, "model.width is given twice"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(UserError, match=message):
        resolve(settings)


@pytest.mark.parametrize(
    ("text", "message"),
    [("a: [1", "line 1"), ("seed: 1\nseed: 2", "line 2: 'seed' is given twice"), ("- 1", "name: value"), ("", "name")],
)
def test_broken_files(tmp_path, text, message):
    (tmp_path / "run.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_config(tmp_path / "run.yaml")


def changes(old, new):
    before, after = (resolve({"preset": name}).settings() for name in (old, new))
    return {name.removeprefix("model."): value for name, value in after.items() if before[name] != value}


def test_the_papers_defaults():
    bidaf, qanet = resolve({"preset": "bidaf"}), resolve({"preset": "qanet_original"})
    assert (bidaf.model.width, bidaf.model.dropout, bidaf.batch_size, bidaf.max_answer) == (100, 0.2, 64, 15)
    assert (bidaf.optimizer.name, bidaf.optimizer.lr, bidaf.average_decay) == ("adadelta", 0.5, 0.999)
    assert (qanet.model.width, qanet.model.heads, qanet.model.blocks, qanet.model.kernel_size) == (128, 8, 7, 7)
    assert (qanet.batch_size, qanet.accumulation, qanet.max_answer, qanet.average_decay) == (32, 2, 30, 0.9999)
    assert (qanet.model.word_dropout, qanet.model.character_dropout, qanet.model.dropout) == (0.1, 0.05, 0.1)
    adam = qanet.optimizer
    assert (adam.lr, adam.beta1, adam.beta2, adam.eps, adam.weight_decay) == (1e-3, 0.8, 0.999, 1e-7, 3e-7)
    assert len(PRESETS) == 23
    assert {name for name in PRESETS if PRESETS[name].get("model.match")} == {
        "qanet_fast",
        "bidaf_fast",
        "qanet_cropped",
        "qanet_steady",
        "qanet_searched",
        "bidaf_cropped",
        "bidaf_long",
        "bidaf_swapped",
    }


def test_each_published_step_changes_what_its_paper_says():
    assert changes("bidaf", "bidaf_char") == {"characters": True}
    assert changes("bidaf_char", "bidaf_char_fusion") == {"fusion": True}
    assert changes("qanet_original", "qanet_layer_dropout") == {"layer_dropout": 0.1}
    assert changes("le_simple", "le_residual") == {"residuals": "all", "repeat_position": True}
    assert changes("le_residual", "le_qanet_output") == {"output": "qanet"}
    stacked = changes("le_qanet_output", "le_stacked")
    assert stacked["optimizer.name"] == "adam"
    assert {name: value for name, value in stacked.items() if "." not in name} == {"blocks": 4, "share_encoder": True}
    assert changes("le_stacked", "le_multi_head") == {"heads": 4}
    assert changes("le_multi_head", "le_full") == {
        "layer_norm": True,
        "dropout": 0.1,
        "word_dropout": 0.1,
        "blocks": 6,
        "convolutions": 4,
        "embedding_convolutions": 4,
    }
