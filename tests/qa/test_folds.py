"""Few questions, and long documents: folds by article, and sampled windows."""

from collections import Counter

import numpy as np
import pytest
import torch

from qa.config.resolve import resolve
from qa.config.schema import CorpusConfig
from qa.data.order import BatchOrder, for_training
from qa.data.partition import folds_of
from qa.data.prepare import prepare
from qa.training import checkpoint
from qa.training.folds import trainer_for
from tests.support.data import CPU

CONFIG = resolve({"preset": "bidaf_fast", "model.width": 4, "budget": 128, "batch_size": 16})


@pytest.fixture(scope="module")
def folded(dataset):
    return prepare(dataset / "dev.json", "none", CorpusConfig(folds=3))[0]


def test_only_a_small_single_file_is_scored_in_folds(folded, dataset, monkeypatch):
    assert (folded.info.folds, len(folded.train), len(folded.dev)) == (3, 90, 90)
    assert "in 3 folds" in folded.info.warnings()[0] and "also in train" not in str(folded.info.warnings())
    assert prepare(dataset, "none", CorpusConfig(folds=3))[0].info.folds == 0
    monkeypatch.setattr("qa.data.partition.FEW_DEV_QUESTIONS", 5)
    assert prepare(dataset / "dev.json", "none", CorpusConfig(folds=4))[0].info.folds == 0


def test_each_question_is_answered_by_a_model_that_never_saw_its_passage(folded):
    trainer, asked = trainer_for(CONFIG, folded, CPU), np.arange(5, 90, 2)
    trainer.train_until(32)
    found, passage_of = trainer.predict(folded.dev, asked), folded.dev.passage_of
    assert found.ids == [folded.dev.ids[each] for each in asked] and len(set(trainer.order.windows.question)) == 90
    for number, fold in enumerate(trainer.folds):
        own = folds_of(folded.dev, 3)[asked] == number
        assert not set(passage_of[fold.order.windows.question]) & set(passage_of[asked[own]])
        assert fold.examples >= 32 and (fold.predict(folded.dev, asked[own]).margins == found.margins[own]).all()


def test_folds_resume_exactly(folded):
    whole, first, second = (trainer_for(CONFIG, folded, CPU) for _ in range(3))
    whole.train_until(128)
    first.train_until(48)
    second.load_state_dict(checkpoint.from_bytes(checkpoint.to_bytes(first.state_dict())))
    second.train_until(128)
    torch.testing.assert_close(second.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_an_epoch_has_every_window_with_an_answer_and_a_fresh_few_of_the_others(corpus):
    windows = for_training(corpus.train, 12, long_contexts=True)
    order, epochs = BatchOrder(windows, 32, seed=0, empty_windows=2), []
    for epoch in range(2):
        batches = [order[epoch * order.steps_per_epoch + step] for step in range(order.steps_per_epoch)]
        rows = [row for each in batches for row in zip(each.question, each.offset, each.start > 0, strict=True)]
        empty = Counter(question for question, _, has_answer in rows if not has_answer)
        assert len(set(rows)) == len(rows) == order.epoch_size < len(windows)
        assert sum(row[2] for row in rows) == (windows.start > 0).sum() and max(empty.values()) == 2
        epochs.append(set(rows))
    assert epochs[0] != epochs[1]
