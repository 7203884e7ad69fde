import math

import numpy as np
import pytest
import torch

from qa import UserError
from qa.config.resolve import resolve
from qa.config.schema import CorpusConfig, OptimizerConfig
from qa.data import practice
from qa.data.order import BatchOrder, for_training
from qa.data.prepare import prepare
from qa.training import checkpoint
from qa.training.bench import bench
from qa.training.optimizers import learning_rate
from qa.training.trainer import DivergedError, Trainer
from tests.support.data import CPU, write_dataset

QANET = {"preset": "qanet_layer_dropout", "model.blocks": 1, "model.layer_dropout": 0.5}
BIDAF = {"preset": "bidaf_char"}


def trainer_for(corpus, settings=QANET, device=CPU, **more):
    return Trainer(resolve({"model.width": 8, "batch_size": 48} | settings | more), corpus, device)


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    """A corpus whose epoch has 64 examples."""
    examples = practice.generate("dev")
    return prepare(write_dataset(tmp_path_factory.mktemp("few"), examples[:64], examples[-8:]), "none", CorpusConfig())[
        0
    ]


def assert_identical(first, second):
    torch.testing.assert_close(first, second, atol=0, rtol=0)


@pytest.mark.parametrize(
    "settings",
    [QANET, BIDAF, QANET | {"precision": "fp16"}, QANET | {"optimizer": "muon"}],
    ids=["adam", "adadelta", "scaled", "muon"],
)
def test_a_restored_run_equals_an_undisturbed_one(settings, few):
    corpus, settings = few, settings | {"batch_size": 12}
    whole = trainer_for(corpus, settings)
    whole.train_until(84)  # into the second epoch
    stored = None
    for stop in (10, 50, 84):
        torch.manual_seed(stop)
        resumed = trainer_for(corpus, settings)
        if stored:
            resumed.load_state_dict(checkpoint.from_bytes(stored))
        resumed.train_until(stop)
        resumed.predict(corpus.dev, np.arange(4))
        stored = checkpoint.to_bytes(resumed.state_dict())
    assert_identical(resumed.state_dict(), whole.state_dict())


def test_checkpoint_keys_are_stable(corpus):
    trainer = trainer_for(corpus)
    trainer.train_until(1)
    keys = set(trainer.state_dict())
    assert {key.partition("/")[0] for key in keys} == {"model", "average", "optimizer", "progress"}
    assert {"progress/steps", "average/modelling.0.blocks.0.3.body.output.weight"} <= keys
    assert "optimizer/interaction.weight/exp_avg" in keys


def test_pretrained_vectors_are_not_in_a_checkpoint(dataset, tmp_path):
    (tmp_path / "vectors.txt").write_text("".join(f"word{number} 1 2 3\n" for number in range(5000)))
    corpus = prepare(dataset, tmp_path / "vectors.txt", CorpusConfig())[0]
    assert corpus.vocabulary.inputs.vocabulary_size > 5000
    assert max(len(tensor) for tensor in trainer_for(corpus).state_dict().values() if tensor.dim()) < 5000


def test_damage_and_newer_versions_are_told_apart(corpus, monkeypatch):
    state = trainer_for(corpus).state_dict()
    data = checkpoint.to_bytes(state)
    for damaged in (b"", data[: len(data) // 2], data[:-50] + bytes([data[-50] ^ 1]) + data[-49:]):
        with pytest.raises(checkpoint.DamagedCheckpointError):
            checkpoint.from_bytes(damaged)
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "FORMAT_VERSION", 99)
        newer = checkpoint.to_bytes(state)
    with pytest.raises(UserError, match="version 99, newer"):
        checkpoint.from_bytes(newer)


def test_the_average_forgets_the_random_start_and_never_steers_training(corpus):
    averaged, plain = trainer_for(corpus, BIDAF, average_decay=0.9999), trainer_for(corpus, BIDAF, average_decay=0)
    start = averaged.model.output.start.weight.clone()
    for trainer in (averaged, plain):
        trainer.train_until(1000)
    assert_identical(averaged.model.state_dict(), plain.model.state_dict())
    assert_identical(plain.average.model.state_dict(), plain.model.state_dict())
    now, average = averaged.model.output.start.weight, averaged.average.model.output.start.weight
    assert 0 < (average - now).norm() < 0.3 * (start - now).norm()


def test_a_cpu_splits_a_long_batch_by_itself(corpus):
    trainer, sizes = trainer_for(corpus, BIDAF, batch_size=200), []
    trainer.model.register_forward_pre_hook(lambda model, inputs: sizes.append(inputs[0].context.tokens.shape))
    examples = trainer.train_until(1).examples
    assert sum(rows for rows, _ in sizes) == examples >= 100
    assert max(rows * tokens for rows, tokens in sizes) < 3400


def test_training_ends_exactly_at_the_budget(corpus):
    trainer = trainer_for(corpus, budget=100)
    assert trainer.train_until(50).examples == 96
    assert trainer.train_until(10**6).examples == 4
    assert trainer_for(corpus, epochs=2).budget == 1000


def test_warm_up_and_decay_count_examples():
    paper = OptimizerConfig()
    assert learning_rate(paper, 32 * 99, 32, 10**6) == pytest.approx(1e-3 * math.log(100, 1000), rel=0.01)
    assert learning_rate(paper, 3136, 64, 10**6) == learning_rate(paper, 3184, 16, 10**6)
    assert learning_rate(paper, 32_000, 32, 10**6) == pytest.approx(1e-3)
    assert learning_rate(OptimizerConfig(warmup=0, schedule="linear"), 750, 1, 1000) == pytest.approx(0.25e-3)
    assert learning_rate(OptimizerConfig(warmup=0, schedule="cosine"), 500, 1, 1000) == pytest.approx(0.5e-3)


def test_each_epoch_has_every_example_once_in_batches_of_similar_length(corpus):
    order = BatchOrder(for_training(corpus.train, 400, False), 16, seed=0)
    epochs = [[order[step] for step in range(first, first + 32)] for first in (0, 32)]
    for batches in epochs:
        assert sorted(np.concatenate([batch.question for batch in batches])) == list(range(500))
        assert sum(len(batch) * batch.length.max() for batch in batches) < 1.05 * order.windows.length.sum()
    assert [batch.length.max() for batch in epochs[0]] != [batch.length.max() for batch in epochs[1]]


def test_divergence_is_an_error(corpus):
    with pytest.raises(DivergedError):
        trainer_for(corpus, **{"optimizer.lr": 1e30}).train_until(500)


def test_bench_measures_what_it_names(corpus):
    config = resolve({"preset": "qanet_fast", "model.width": 8, "batch_size": 4})
    result = bench(config, corpus, CPU, seconds=0.01)
    assert result["parameters"] == sum(each.numel() for each in Trainer(config, corpus, CPU).parameters.values())
    for name in ("train_examples_per_s", "eval_examples_per_s", "latency_ms", "flops_per_example", "peak_memory_mb"):
        assert 0 < result[name] < math.inf
