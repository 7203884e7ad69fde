"""Short stretches of a context, around its answer."""

from datetime import timedelta

import numpy as np
import pytest

from qa.config.resolve import resolve
from qa.data.augment import cropped
from qa.runtime.windows import cut
from qa.training.run import train
from qa.training.trainer import Trainer
from tests.support.data import CPU, encode, example


@pytest.mark.parametrize("window", [30, 400])
@pytest.mark.parametrize("size", [1, 8, 20, 1000])
def test_a_crop_lies_in_its_window_and_keeps_the_whole_answer(corpus, size, window):
    whole = cut(corpus.train, np.arange(300), window)
    crops, answered = cropped(corpus.train, whole, size, seed=size), whole.start > 0
    assert (crops.offset >= whole.offset).all()
    assert (crops.offset + crops.length <= whole.offset + whole.length).all()
    assert (crops.length == np.minimum(whole.length, np.maximum(size, whole.end - whole.start + 1))).all()
    assert ((crops.start > 0) == answered).all() and (crops.end <= crops.length).all()
    for label in ("start", "end"):
        assert (crops.offset + getattr(crops, label) == whole.offset + getattr(whole, label))[answered].all()


def test_a_question_without_an_answer_gets_the_place_that_is_most_like_it(tokenizer, corpus):
    context = "the sea " * 40 + "Vel carried rope " + "the sea " * 20
    split = encode([example(context, "Why has Vel carried the rope")], tokenizer, corpus.vocabulary)
    for seed in range(10):
        crop = cropped(split, cut(split, np.arange(1), 400), 20, seed)
        assert "Vel carried rope" in split.span_text(0, crop.offset[0], crop.offset[0] + 19)


def test_the_last_fifth_of_a_run_reads_whole_contexts(corpus, monkeypatch):
    settings = {"preset": "qanet_cropped", "model.width": 8, "crop": 12, "batch_size": 4, "budget": 40}
    trainer, longest = Trainer(resolve(settings), corpus, CPU), []
    backward = trainer.backward
    monkeypatch.setattr(trainer, "backward", lambda windows: longest.append(windows.length.max()) or backward(windows))
    trainer.train_until(40)
    assert longest == [12] * 8 + [trainer.order[step].length.max() for step in (8, 9)]
    assert min(longest[8:]) > 12


def test_the_time_left_allows_for_the_slower_last_fifth(corpus, tmp_path, monkeypatch):
    def a_second_for_each_token(trainer, examples, seconds):
        done = train_until(trainer, min(examples, trainer.examples + 8))
        tokens = 12 if trainer.examples <= 32 else trainer.order.windows.length.mean()
        took.append(done.examples * tokens)
        return done._replace(seconds=took[-1])

    train_until, took, said = Trainer.train_until, [], []
    monkeypatch.setattr(Trainer, "train_until", a_second_for_each_token)
    settings = {"preset": "qanet_cropped", "model.width": 8, "crop": 12, "batch_size": 4, "budget": 40}
    train(resolve(settings), corpus, tmp_path, said.append)
    left = [line.split()[-2] for line in said if line.endswith(" left")]
    assert left == [str(timedelta(seconds=round(sum(took[done:])))) for done in range(1, 6)]
