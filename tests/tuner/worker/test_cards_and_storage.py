"""What a worker does about its node, its card and its storage. Where a card is needed, torch's answers are made up."""

import errno
from types import SimpleNamespace

import pytest
import torch

from qa import UserError
from tests.support import inline
from tuner.execution.trainable import may_have_spoiled
from tuner.scheduling.jobs import Finished
from tuner.scheduling.packing import Node, Request
from tuner.storage.folder import LocalFolder
from tuner.worker import cards
from tuner.worker.node_check import check_node, versions

ONE = inline.SEARCH | {"trials": 1}


@pytest.fixture
def three_cards(monkeypatch):
    """Two A100s, one of them half full, and a V100. Gives the cards trained on, and the caps set."""
    made_up = [("A100", 8, 80_000, 79_500), ("A100", 8, 80_000, 40_000), ("V100", 7, 16_000, 15_000)]
    seen = SimpleNamespace(steps=[], fractions=[])

    def properties(device):
        name, major, total, _ = made_up[getattr(device, "index", device)]
        return SimpleNamespace(name=name, major=major, minor=0, total_memory=total * 2**20, uuid="0a1b")

    for name, value in {
        "is_available": lambda: True,
        "device_count": lambda: 3,
        "get_device_properties": properties,
        "mem_get_info": lambda card: (
            (made_up[card][3] - 400 * (card in seen.steps)) * 2**20,
            made_up[card][2] * 2**20,
        ),
        "memory_reserved": lambda card: 100 * 2**20 * (card in seen.steps),
        "device": lambda card: torch.no_grad(),
        "set_per_process_memory_fraction": lambda fraction, card: seen.fractions.append(fraction),
    }.items():
        monkeypatch.setattr(torch.cuda, name, value)
    monkeypatch.setattr(cards, "real_step", lambda device: seen.steps.append(device.index))
    return seen


def test_each_kind_of_card_takes_a_step_and_each_card_has_its_own_free_memory(three_cards, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,7")
    found, worker_gb = cards.try_cards(3)
    assert [(card.id, card.free_mb) for card in found] == [("4", 79_500), ("5", 40_000), ("7", 15_000)]
    assert [card.context_mb for card in found] == [800, 800, 1300]  # what a step leaves in use, less its tensors
    assert (three_cards.steps, found[0].uuid) == ([0, 2], "GPU-0a1b")
    assert worker_gb > 0.1


def test_a_card_that_torch_has_no_kernels_for_is_refused_with_the_build_to_install(three_cards, monkeypatch):
    def step(device):
        if device.index == 2:
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(cards, "real_step", step)
    with pytest.raises(UserError, match=r"V100 .*no kernel image.*whl/cu126"):
        cards.try_cards(3)
    assert "cu130" in cards.build_advice(12.0)


def test_a_cap_leaves_room_for_the_context_that_was_measured_on_its_own_card(three_cards):
    found = [*cards.try_cards(3)[0][1:], cards.latecomer(torch.device("cuda", 1))]
    for card in found:
        cards.cap_memory(torch.device("cuda", card.number), 0.5, card)
    assert three_cards.fractions == [19_200 / 80_000, 6200 / 16_000, 38_500 / 80_000]


def test_the_step_that_tries_a_card_runs_both_models():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        cards.real_step(torch.device("cpu"))
    launched = " ".join({event.name for event in profile.events()})
    assert all(kernel in launched for kernel in ("lstm", "DepthwiseBackward", "attention"))


def test_a_node_says_what_is_wrong_with_its_versions_and_its_storage(tmp_path):
    (tmp_path / "marker").touch()
    assert check_node(versions(), str(tmp_path), "marker", 0).problems == {}
    problems = check_node(versions() | {"ray": "2.0.1"}, str(tmp_path / "elsewhere"), "marker", 0).problems
    assert f"It has Ray {versions()['ray']}, and the driver has 2.0.1" in problems["versions"]
    assert "Use storage that all nodes share" in problems["storage"]
    assert [path.name for path in tmp_path.iterdir()] == ["marker"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_trial_never_trains_on_the_cpu_while_it_holds_a_card(corpus, tmp_path):
    folder = inline.create(tmp_path, corpus, ONE)
    dispatcher = inline.run(folder, nodes=[Node(1, 1, 8)], gpus_per_trial=1.0)
    assert "sees none" in dispatcher.problem
    assert [(trial.examples, trial.failure) for trial in dispatcher.state.trials] == [(0, None)]


@pytest.mark.parametrize(
    ("gpus", "finished", "ends"),
    [
        (0.5, Finished("error", "IndexError"), True),
        (0.5, Finished("out_of_memory", "CUBLAS_STATUS_ALLOC_FAILED"), True),
        (0.5, Finished("no_card"), True),
        (0.5, Finished("no_graphs"), True),
        (0.5, Finished("diverged"), False),
        (0, Finished("error", "ValueError"), False),
    ],
)
def test_a_worker_ends_after_a_failure_on_a_card(gpus, finished, ends):
    assert may_have_spoiled(SimpleNamespace(request=Request(1, gpus, 1)), finished) == ends


def failing(monkeypatch, times):
    """The first writes to each part of a search's folder fail."""
    left, write = dict.fromkeys(("checkpoints", "predictions", "journal"), times), LocalFolder.write

    def flaky(self, name, data):
        part = name.partition("/")[0]
        if left.get(part) and not name.endswith("0000000.json"):
            left[part] -= 1
            raise OSError(errno.EIO, "Input/output error")
        write(self, name, data)

    monkeypatch.setattr(LocalFolder, "write", flaky)
    return left


def test_a_brief_storage_fault_stops_nothing(corpus, tmp_path, monkeypatch):
    folder, left = inline.create(tmp_path, corpus, ONE), failing(monkeypatch, 2)
    dispatcher = inline.run(folder)
    assert (dispatcher.problem, set(left.values())) == (None, {0})
    assert dispatcher.state.outcome(dispatcher.state.trials[0], live=False) == "completed"


def test_a_lasting_storage_fault_stops_the_search_after_the_stated_time(corpus, tmp_path, monkeypatch):
    folder, left = inline.create(tmp_path, corpus, ONE), failing(monkeypatch, 999)
    left["journal"] = 0
    dispatcher = inline.run(folder, storage_retry_seconds=0.2)
    assert "Input/output error" in dispatcher.problem
    assert dispatcher.state.trials[0].failure is None
