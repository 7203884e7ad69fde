"""One set of tests for every preset: at a reduced width, and at full size under `make test-exhaustive`."""

import math
import random

import pytest
import torch

import qa
from qa.config.presets import PRESETS
from qa.config.resolve import resolve
from qa.config.schema import CorpusConfig
from qa.data import practice
from qa.data.prepare import prepare
from qa.models.encoder import Encoder, FeedForward, Sublayer, sinusoids
from qa.models.factory import build_model, model_cost
from qa.models.spans import training_loss
from qa.stored.model_files import model_files
from qa.system.files import write_atomically
from qa.training import checkpoint
from qa.training.trainer import Trainer
from tests.support.data import CPU, batch_of, encode, example, write_dataset

NO_DROPOUT = {"model.dropout": 0, "model.word_dropout": 0, "model.character_dropout": 0}
SIZES = [pytest.param({"model.width": 16}, id="narrow"), pytest.param({}, id="full", marks=pytest.mark.exhaustive)]


@pytest.fixture(params=SIZES)
def size(request):
    return request.param


@pytest.fixture(params=[name for name in PRESETS if name not in ("fine_tune", "transformer")])
def settings(request, size):
    return {"preset": request.param} | size


def model_of(settings, corpus):
    """With weights moved off their starting values, some of which would hide a leak."""
    torch.manual_seed(0)
    model = build_model(resolve(settings).model, corpus.vocabulary.inputs).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.01 * torch.randn_like(parameter) * parameter.requires_grad
    return model


def test_gradients_reach_every_parameter(settings, corpus):
    model = model_of(settings, corpus)
    batch, start, end = batch_of(corpus.train, corpus.vocabulary, range(4))
    training_loss(model(batch), batch.context.mask, start, end).sum().backward()
    trained = {name: each for name, each in model.named_parameters() if each.requires_grad}
    assert [name for name, each in trained.items() if each.grad is None or not each.grad.any()] == []


@torch.no_grad()
def test_an_example_scores_the_same_alone_and_in_any_batch(settings, corpus, tokenizer):
    model = model_of(settings, corpus).double()
    examples = [
        example("Old Town is small.", "What is small?"),
        example("It was built at Port Vel. " * 86, "Where was the ship that carried rope built, and when?"),
        example("Rope", "Why"),
    ]
    split = encode(examples, tokenizer, corpus.vocabulary)

    def logits(rows):
        return torch.stack(model(batch_of(split, corpus.vocabulary, rows)[0])[:2])

    together = logits([0, 1, 2])
    assert together.shape == (2, 3, 603)
    for row, length in ((0, 6), (2, 2)):
        alone = logits([row])
        assert alone.shape == (2, 1, length)
        torch.testing.assert_close(together[:, [row], :length], alone, atol=1e-5, rtol=0)
    torch.testing.assert_close(logits([2, 0]), logits([0, 2]).flip(1), atol=1e-5, rtol=0)


def test_accumulation_leaves_the_gradient_unchanged(settings, corpus):
    gradients = []
    for parts in (1, 3):
        exact = NO_DROPOUT | {"precision": "fp32", "batch_size": 8, "accumulation": parts, "lanes": 1}
        trainer = Trainer(resolve(settings | exact), corpus, CPU)
        trainer.model.double()
        trainer.backward(trainer.order[0])
        gradients.append({name: each.grad for name, each in trainer.parameters.items()})
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-4)


def test_a_stored_model_agrees_with_the_trained_one(settings, corpus, dataset, tmp_path):
    trainer = Trainer(resolve(settings | {"batch_size": 4}), corpus, CPU)
    trainer.train_until(8)
    weights = checkpoint.averaged_weights(trainer.state_dict())
    for name, data in model_files(corpus, trainer.family, weights, 8, -1.0, None, {}).items():
        write_atomically(tmp_path / name, data)
    expected = trainer.predict(corpus.dev).scores(-1.0)
    scores = qa.load_model(tmp_path).evaluate(dataset / "dev.json")
    assert {name: scores[name] for name in expected} == pytest.approx(expected, rel=1e-3)


@pytest.fixture(scope="module")
def sixty_four(tmp_path_factory, tokenizer):
    """With a vector for every word, since a model cannot tell two unknown names apart."""
    examples = [each for each in practice.generate("dev")[::3] if len(each.context) < 190][:64]
    assert len(examples) == 64
    folder, rng = write_dataset(tmp_path_factory.mktemp("few"), examples, examples), random.Random(0)
    words = sorted({word for each in examples for word in tokenizer(f"{each.context} {each.question}").words})
    lines = [" ".join([word, *(f"{rng.gauss(0, 0.5):.2f}" for _ in range(50))]) for word in words]
    (folder / "vectors.txt").write_text("\n".join(lines))
    return prepare(folder, folder / "vectors.txt", CorpusConfig())[0]


@pytest.mark.parametrize("preset", list(PRESETS)[:7])
def test_the_main_presets_memorise_64_examples(preset, size, sixty_four):
    rate = 5e-3 if size else 1e-3
    quick = {"optimizer": "adam", "optimizer.lr": rate, "optimizer.warmup": 128, "batch_size": 16, "accumulation": 1}
    narrow = {"model.width": 32} if size else {}
    trainer = Trainer(resolve({"preset": preset, "epochs": 200} | NO_DROPOUT | narrow | quick), sixty_four, CPU)
    exact = 0
    while exact <= 95 and trainer.examples < trainer.budget:
        trainer.train_until(trainer.examples + 256)
        exact = trainer.predict(sixty_four.dev).scores(0)["exact"]
    assert exact > 95


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("interaction", ["flow", "coattention"])
@pytest.mark.parametrize("preset", ["bidaf_char_fusion", "qanet_small"])
def test_loss_and_gradients_are_finite_at_every_precision(preset, interaction, dtype, corpus, tokenizer):
    model = model_of({"preset": preset, "model.width": 16, "model.interaction": interaction}, corpus).train()
    examples = [example("Old Town is small.", "Why", "small"), example("Rope", "What did the ship carry?")]
    split = encode(examples, tokenizer, corpus.vocabulary)
    batch, start, end = batch_of(split, corpus.vocabulary, [0, 1])
    # oneDNN has no half-precision LSTM on many processors.
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None, fp32_precision=None):
        with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
            logits = model(batch)
        loss = training_loss(logits, batch.context.mask, start, end).sum()
        loss.backward()
    assert logits.start.dtype == dtype
    assert loss.isfinite()
    assert all(each.grad.isfinite().all() for each in model.parameters() if each.requires_grad)


def test_the_position_encoding_matches_the_formula():
    table = sinusoids(600, 10, CPU)
    for position, pair in [(0, 0), (1, 0), (7, 2), (599, 4)]:
        angle = position / 10_000 ** (2 * pair / 10)
        assert table[position, 2 * pair : 2 * pair + 2].tolist() == pytest.approx(
            [math.sin(angle), math.cos(angle)], abs=1e-6
        )


@pytest.mark.parametrize("shared", [False, True])
def test_layer_dropout_skips_sublayer_l_of_the_stack_at_rate_l_over_l(shared):
    config = resolve({"model.width": 8, "model.layer_dropout": 0.8, "model.share_blocks": shared}).model
    encoder = Encoder(config, blocks=2, convolutions=2)
    encoder.draws = random.Random(1)
    sublayers = [step for step in encoder.steps if isinstance(step, Sublayer)]
    ran = []
    for sublayer in set(sublayers):
        sublayer.register_forward_pre_hook(lambda *_: ran.append(False))
        sublayer.norm.register_forward_pre_hook(lambda *_: ran.__setitem__(-1, True))  # the first of its work

    def skipped(passes):
        ran.clear()
        with torch.no_grad():
            for _ in range(passes):
                encoder(torch.ones(1, 2, 8), torch.ones(1, 2, dtype=torch.bool))
        return (1 - torch.tensor(ran).view(passes, 8).float().mean(0)).tolist()

    expected = [0 if isinstance(each.body, FeedForward) else 0.8 * depth / 8 for depth, each in enumerate(sublayers, 1)]
    assert skipped(600) == pytest.approx(expected, abs=0.05)
    encoder.eval()
    assert skipped(20) == [0] * 8


def test_flops_count_recurrence_and_attention(corpus):
    def flops(**settings):
        return model_cost(resolve(settings).model, corpus.vocabulary.inputs)["cost/flops_per_example"]

    one_bilstm = 140 * 2 * 2 * 400 * (200 + 100)
    assert flops(model={"name": "bidaf", "layers": 3}) - flops(model="bidaf") == one_bilstm
    separable = 128 * 7 + 128 * 128
    one_block = 140 * 2 * (2 * separable + 6 * 128 * 128 + 2 * 140 * 128)
    assert flops(model={"blocks": 2}) - flops(model={"blocks": 1}) == 3 * one_block
