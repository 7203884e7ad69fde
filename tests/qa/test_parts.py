"""One part of QANet's block is the user's own, and all else stays the preset's."""

import json
import shutil

import pytest

import qa
from qa import UserError
from qa.config.resolve import load_config, resolve
from qa.config.schema import PARTS, TrainConfig
from qa.models.encoder import Encoder
from qa.models.factory import build_model, model_cost
from qa.training import run
from qa.training.trainer import Trainer
from tests.support.commands import assert_refused
from tests.support.data import CPU
from tests.support.parts import Linear

GATED, LINEAR = "examples.gated:Gated", "tests.support.parts:Linear"
TINY = {"preset": "qanet_fast", "model.width": 8, "model.embedding_convolutions": 1, "budget": 32}
TWO = {"model.feed_forward": GATED, "model.layer_norm": LINEAR}


@pytest.mark.parametrize("part", PARTS)
def test_a_part_is_trained_and_changes_no_other_setting(part, corpus):
    own = {f"model.{part}": LINEAR, f"model.{part}_size": 5, f"model.{part}_outputs": None}
    config = resolve(TINY | own)
    assert config.settings() == resolve(TINY).settings() | own
    assert TrainConfig.model_validate_json(config.model_dump_json()) == config
    trainer = Trainer(config, corpus, CPU)
    trainer.backward(trainer.order[0])
    weights = [each.layers[0].weight for each in trainer.model.modules() if isinstance(each, Linear)]
    assert len(weights) == {"convolution": 3, "attention": 2, "feed_forward": 2, "layer_norm": 7}[part]
    assert all(each.shape == (5, 8) and each.grad.any() for each in weights)


def test_the_block_treats_a_part_as_the_one_that_it_replaces():
    changes = {"model.residuals": "feed_forward", "model.layer_dropout": 0.5}
    own = {"model.feed_forward": GATED, "model.attention": LINEAR, "model.heads": 3}
    plain, ours = (Encoder(resolve(TINY | changes | each).model, 1, 1) for each in ({}, own))
    assert ours.skip_rates == plain.skip_rates
    assert [step.residual for step in ours.steps[1:]] == [False, False, True]


def test_a_part_counts_in_the_costs(corpus):
    without, ours = (
        model_cost(resolve(TINY | {"model.feed_forward": each}).model, corpus.vocabulary.inputs)
        for each in (False, LINEAR)
    )
    assert ours["cost/parameters"] - without["cost/parameters"] == 2 * (2 * 8 * 4 + 4 + 8 + 2 * 8)
    assert ours["cost/flops_per_example"] - without["cost/flops_per_example"] == (4 * 140 + 12) * 2 * 2 * 8 * 4


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model.attention": "gated"}, "model.attention is 'gated': give true, false or module:factory"),
        ({"model.attention": "no_such_module:build"}, "no_such_module:build cannot be imported"),
        ({"model.attention": "tests.support.parts:not_a_module"}, "returned int, not a torch.nn.Module"),
        ({"model.attention": "tests.support.parts:without_width"}, "must take `width` first"),
        ({"model.attention": "tests.support.parts:without_mask"}, r"forward\(x, mask\) of model.attention .*TypeError"),
        ({"model.attention": "tests.support.parts:Pair"}, "returned tuple, and must return one tensor"),
        ({"model.attention": LINEAR, "model.attention_outputs": 1}, r"returned the shape \[3, 11, 1\]"),
        ({"model.attention": LINEAR, "model.attention_sise": 1}, "Did you mean 'model.attention_size'"),
        ({"model.attention": LINEAR, "model.attention_size": "wide"}, "model.attention_size is 'wide'"),
        ({"model.attention": LINEAR, "model.feed_forward_size": 1}, "Unknown setting 'model.feed_forward_size'"),
        ({"model.attention": LINEAR, "lanes": 2}, "a part of your own needs a single lane"),
    ],
)
def test_a_wrong_part_is_named(settings, message, corpus):
    with pytest.raises(UserError, match=message):
        build_model(resolve(TINY | settings).model, corpus.vocabulary.inputs)


@pytest.fixture(scope="module")
def stored(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts") / "model"
    run.train(resolve(TINY | TWO | {"model.feed_forward_expansion": 2}), corpus, folder, lambda line: None)
    return folder


def test_a_stored_model_imports_nothing_without_permission(stored, tmp_path):
    manifest = shutil.copytree(stored, tmp_path / "model") / "model.json"
    manifest.write_text(manifest.read_text().replace(LINEAR, "absent:Linear"))
    with pytest.raises(UserError, match=r"--allow-import absent --allow-import examples\.gated"):
        qa.load_model(manifest.parent, allow_import=["examples.gated"])
    for source, start in [(manifest.parent, {}), ("fine_tune", {"start_from": str(manifest.parent)})]:
        with pytest.raises(UserError, match=r"If you trust it, add --set model\.layer_norm=absent:Linear$"):
            load_config(source, start | {"model.feed_forward": GATED})


def test_a_stored_model_is_a_start_once_its_parts_are_named(stored):
    for config in (load_config(stored, TWO), load_config("fine_tune", TWO | {"start_from": str(stored)})):
        assert config.model.arguments_of("feed_forward") == {"expansion": 2}


def test_it_is_exported(stored, qa_command, tmp_path):
    export = "export", stored, "--output", tmp_path / "out", "--allow-import", "examples.gated"
    assert_refused(qa_command(*export), "--allow-import tests.support.parts")
    assert qa_command(*export, "--allow-import", "tests.support.parts").code == 0
    assert GATED in json.dumps(json.loads((tmp_path / "out" / "export.json").read_text()))


def test_another_model_says_what_it_loses_of_the_preset():
    said = []
    load_config("qanet_fast", {"model.feed_forward": GATED}, said.append)
    assert not said
    load_config("qanet_small", {"model": "examples.gru_reader:build"}, said.append)
    assert said == [
        "The model examples.gru_reader:build takes only the training settings of the preset qanet_small, "
        "and not its model.heads, model.blocks."
    ]
