"""Every setting changes what is trained; the structural ones change it in the way that their name says."""

import pytest
import torch

from qa.config.resolve import resolve
from qa.config.schema import BUILT_IN, OptimizerConfig
from qa.config.settings import names_of
from qa.models.encoder import Convolution, Encoder, FeedForward, PositionEncoding, SelfAttention, Sublayer
from qa.models.factory import build_model
from qa.training.trainer import Trainer
from tests.support.data import CPU, batch_of

COMMON = {
    "model.width": 24,
    "model.dropout": 0.3,
    "model.word_dropout": 0.3,
    "model.character_dropout": 0.3,
    "model.characters": False,
    "model.match": True,
    "model.overlap": True,
    "model.word_shape": True,
    "model.answerability": True,
    "model.question_words": True,
    "model.question_gate": True,
    "model.conditioned_end": True,
    "model.interaction": "coattention",
    "model.share_encoder": False,
}
SWITCHES = {
    "bidaf": COMMON | {"model.train_characters": True, "model.fusion": True, "model.layers": 1},
    "qanet": COMMON
    | {
        "model.train_characters": False,
        "model.heads": 2,
        "model.blocks": 3,
        "model.layer_dropout": 0.5,
        "model.convolutions": 1,
        "model.embedding_convolutions": 1,
        "model.kernel_size": 3,
        "model.separable": False,
        "model.position": False,
        "model.convolution": False,
        "model.attention": False,
        "model.feed_forward": False,
        "model.position_scale": 0.3,
        "model.repeat_position": True,
        "model.residuals": "feed_forward",
        "model.layer_norm": False,
        "model.final_norm": True,
        "model.passes": 2,
        "model.share_blocks": True,
        "model.share_passes": False,
        "model.output": "bidaf",
    },
}
OPTIMIZER = {
    "optimizer.name": "adadelta",
    "optimizer.lr": 0.01,
    "optimizer.beta1": 0.1,
    "optimizer.beta2": 0.5,
    "optimizer.eps": 0.1,
    "optimizer.weight_decay": 0.5,
    "optimizer.clip": 1e-6,
    "optimizer.warmup": 0,
    "optimizer.schedule": "cosine",
}
TRAINING = {"batch_size": 3, "average_decay": 0.0, "max_context": 40, "crop": 8, "seed": 1, "precision": "bf16"}
CASES = [(model, *pair) for model, switches in SWITCHES.items() for pair in switches.items()]
CASES += [("qanet", *pair) for pair in (OPTIMIZER | TRAINING).items()]


def small(model, **changes):
    base = {"model": model, "model.width": 16, "model.characters": True, "batch_size": 4, "budget": 12}
    return resolve(base | ({"model.blocks": 2} if model == "qanet" else {}) | changes)


def after_training(config, corpus):
    trainer = Trainer(config, corpus, CPU)
    trainer.train_until(12)
    with torch.no_grad():
        return trainer.average.model(batch_of(corpus.dev, corpus.vocabulary, [0])[0]).end


@pytest.fixture(scope="module")
def baselines(corpus):
    return {model: after_training(small(model), corpus) for model in SWITCHES}


def test_every_switch_is_listed_here(baselines, corpus):
    for model in BUILT_IN.keys() - {"transformer"}:  # which has test_transformer.py
        assert set(names_of(BUILT_IN[model], "model.")) - {"model.name"} == set(SWITCHES[model])
        assert torch.equal(after_training(small(model), corpus), baselines[model])
    assert set(names_of(OptimizerConfig, "optimizer.")) == set(OPTIMIZER)


@pytest.mark.parametrize(("model", "name", "value"), CASES)
def test_a_switch_changes_the_trained_model(model, name, value, baselines, corpus):
    assert not torch.equal(after_training(small(model, **{name: value}), corpus), baselines[model])


def layout(**changes):
    encoder = Encoder(small("qanet", **{f"model.{name}": value for name, value in changes.items()}).model, 1, 2)
    letters = {PositionEncoding: "P", Convolution: "C", SelfAttention: "A", FeedForward: "F"}
    return " ".join(
        letters[type(step.body)] + "+" * step.residual if isinstance(step, Sublayer) else "P" for step in encoder.steps
    )


def test_a_block_has_the_sublayers_that_are_switched_on():
    assert layout() == "P C+ C+ A+ F+"
    assert layout(position=False, repeat_position=True) == "C+ C+ A+ F+"
    assert layout(convolution=False) == "P A+ F+"
    assert layout(attention=False) == "P C+ C+ F+"
    assert layout(feed_forward=False) == "P C+ C+ A+"
    assert layout(repeat_position=True) == "P C+ C+ P A+ F+"
    assert layout(residuals="feed_forward") == "P C C A F+"
    assert layout(residuals="none") == "P C C A F"


def test_sharing_saves_exactly_the_shared_weights(corpus):
    def count(**changes):
        config = small("qanet", **{f"model.{name}": value for name, value in changes.items()})
        return sum(each.numel() for each in build_model(config.model, corpus.vocabulary.inputs).parameters())

    block = count(blocks=3) - count()
    assert count(blocks=5, share_blocks=True) == count(blocks=1)
    assert count(share_passes=False) - count() == 2 * 2 * block
    assert count(share_passes=False, passes=2) - count() == 2 * block
    assert count(share_encoder=False, embedding_convolutions=2) - count(embedding_convolutions=2) == block
