"""The parts of a batch, trained side by side."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from qa.config.resolve import resolve
from qa.system.errors import UserError
from qa.training.lanes import Lanes
from qa.training.run import train
from qa.training.trainer import Trainer
from tests.support.data import CPU

SMALL = {"model.width": 16, "batch_size": 7, "precision": "fp32"}
NOISY = {"model.dropout": 0.2, "lanes": 2, "accumulation": 3}
MODELS = [{"preset": "bidaf_cropped"}, {"preset": "qanet_fast", "model.layer_dropout": 0.5}]


@pytest.fixture(autouse=True)
def threads_restored():
    before = torch.get_num_threads()
    yield
    torch.set_num_threads(before)


def trainer_on(threads, settings, corpus):
    torch.set_num_threads(threads)
    return Trainer(resolve(SMALL | settings), corpus, CPU)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("lanes", "size"), [(2, 7), (3, 7), (2, 1)])
def test_the_gradient_is_that_of_the_whole_batch(model, lanes, size, corpus):
    def gradient(lanes):
        trainer = trainer_on(2, model | {"model.word_dropout": 0, "lanes": lanes}, corpus)
        return trainer.backward(trainer.order[0][:size]), [each.grad for each in trainer.parameters.values()]

    torch.testing.assert_close(gradient(lanes), gradient(1), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("model", MODELS)
def test_dropout_is_the_same_side_by_side_and_in_turn(model, corpus):
    side_by_side, in_turn = (trainer_on(threads, model | NOISY, corpus) for threads in (2, 1))
    for trainer in (side_by_side, in_turn):
        trainer.train_until(28)
    assert all(map(torch.equal, side_by_side.model.parameters(), in_turn.model.parameters()))


@pytest.mark.parametrize("model", MODELS)
def test_a_restored_run_goes_on_exactly(model, corpus):
    whole, restored = (trainer_on(2, model | NOISY, corpus) for _ in range(2))
    whole.train_until(14)
    restored.load_state_dict(whole.state_dict())
    for trainer in (whole, restored):
        trainer.train_until(35)
    assert all(map(torch.equal, whole.model.parameters(), restored.model.parameters()))


def test_lanes_divide_the_threads_and_leave_the_process_its_own():
    torch.set_num_threads(4)
    model, seen = torch.nn.Linear(1, 1), []
    Lanes(model, 2).backward(lambda network, part: seen.append(torch.get_num_threads()) or network.bias.sum(), 4, 0)
    assert seen == [2] * 4 and model.bias.grad == 4
    with ThreadPoolExecutor(1) as later:
        assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == 4


def test_the_lanes_time_counts_as_the_runs_cpu_time(corpus, monkeypatch):
    trainer = trainer_on(2, MODELS[0] | NOISY, corpus)
    clocks, caller = threading.local(), threading.get_ident()

    def ticks_once_a_reading_in_a_lane():
        clocks.now = getattr(clocks, "now", 0) + (threading.get_ident() != caller)
        return clocks.now

    monkeypatch.setattr(time, "thread_time", ticks_once_a_reading_in_a_lane)
    assert trainer.train_until(7).cpu_seconds == 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"preset": "transformer"}, "transformer"), ({"compile": True}, "compile"), ({"precision": "fp16"}, "fp16")],
)
def test_what_cannot_run_in_lanes_is_refused(settings, cause):
    with pytest.raises(UserError, match=f"lanes is 2, and .*{cause} needs a single lane. Add --set lanes=1"):
        resolve(settings | {"lanes": 2})


def test_a_run_can_go_on_with_fewer_lanes(corpus, tmp_path):
    said = []
    for settings in ({"lanes": 2, "budget": 14}, {"lanes": 1, "budget": 28}):
        train(resolve(SMALL | {"preset": "bidaf"} | settings), corpus, tmp_path, said.append)
    assert "Resuming at 14 examples." in said
