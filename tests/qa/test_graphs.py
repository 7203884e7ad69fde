"""Static steps, their replays and the check of those, on a CPU that stands where the card would."""

import itertools
import os
import sys
from contextlib import nullcontext
from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from qa import UserError, cli
from qa.config.presets import PRESETS
from qa.config.resolve import resolve
from qa.config.schema import CorpusConfig
from qa.data import batch, practice
from qa.data.prepare import prepare
from qa.system.errors import ModelError
from qa.training import checkpoint, folds, graph_check, graphs
from qa.training.trainer import Trainer
from tests.support.data import CPU, write_squad
from tests.support.replay import Recording, as_on_a_card

READERS = [name for name, settings in PRESETS.items() if settings.get("model.name") in ("bidaf", "qanet")]
TINY = {"model.width": 8, "batch_size": 4, "max_context": 8, "windows": True, "precision": "fp32", "budget": 1000}
SHALLOW = {"model.blocks": 1, "model.convolutions": 1, "model.embedding_convolutions": 1}
QANET = {"preset": "qanet_layer_dropout", "model.layer_dropout": 0.5, "model.passes": 2, "optimizer.warmup": 40}
NO_DROPOUT = dict.fromkeys(("model.dropout", "model.word_dropout", "model.character_dropout"), 0)
SMALLEST = {"preset": "bidaf", "model.layers": 1}


@pytest.fixture(autouse=True)
def small_buckets(monkeypatch):
    monkeypatch.setattr("qa.families.words.BUCKETS", (12, 16, 128))


def trainer_for(corpus, settings, device=CPU):
    shallow = SHALLOW if PRESETS[settings["preset"]]["model.name"] == "qanet" else {}
    return Trainer(resolve(TINY | shallow | settings), corpus, device)


def assert_identical(first, second):
    torch.testing.assert_close(first.state_dict(), second.state_dict(), atol=0, rtol=0)


class Trace(TorchDispatchMode):
    """Each operation, with the shapes of its tensors and the values of its other arguments."""

    def __init__(self):
        super().__init__()
        self.operations, self.copies = [], 0

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        given = tree_leaves((arguments, options))
        devices = {each.device for each in given if isinstance(each, torch.Tensor) and each.dim()}
        assert len(devices) <= 1, f"{function} mixes the host's tensors in."
        assert torch.Tag.data_dependent_output not in function.tags, f"{function} reads a value."
        assert function.__name__.split(".")[0] not in ("nonzero", "masked_select", "_unique2")
        has_kernel = not function.__name__.startswith("_fused_adam") or devices == {CPU}  # `meta` lacks that one
        result = function(*arguments, **(options or {})) if has_kernel else None
        if function.namespace == "aten":
            self.operations.append((function, [getattr(each, "shape", each) for each in given]))
            self.copies += devices == {CPU} and getattr(result, "is_meta", False)
        return result


def check_static(preset, device, corpus, monkeypatch):
    as_on_a_card(monkeypatch)
    for module in ("torch.optim.optimizer", "torch.utils._foreach_utils"):
        for name in ("_get_fused_kernels_supported_devices", "_get_foreach_kernels_supported_devices"):
            monkeypatch.setattr(sys.modules[module], name, lambda: ["cpu", "meta"], raising=False)
    if device == "meta":  # it has no fused LSTM, so each token costs a dozen operations
        monkeypatch.setattr("qa.families.words.BUCKETS", (3, 1, 128))
        monkeypatch.setattr("qa.runtime.words.MAX_QUESTION", 2)
        monkeypatch.setattr("qa.training.trainer.autocast", lambda *_: nullcontext())  # nor autocast
    trainer = trainer_for(corpus, {"preset": preset, "optimizer.warmup": 100}, torch.device(device))
    batches = [trainer.order[step] for step in range(3)]
    if device == "meta":
        batches = [replace(each, length=each.length.clip(max=2)) for each in batches]
    traces = [Trace() for _ in batches]  # the first step also makes what lasts
    for trace, windows in zip(traces, batches, strict=True):
        with trace:
            trainer.step(windows)
    assert len(traces[1].operations) > 200
    assert traces[1].operations == traces[2].operations
    assert traces[1].copies == (trainer.config.accumulation + 1 if device == "meta" else 0)  # and the update's numbers


def all_readers(*quick):
    return [pytest.param(each, marks=[] if each in quick else pytest.mark.slow) for each in READERS]


@pytest.mark.parametrize("preset", all_readers("bidaf_char_fusion", "qanet_layer_dropout", "bidaf_swapped"))
def test_a_step_reads_no_value_and_depends_on_the_shape_alone(preset, corpus, monkeypatch):
    check_static(preset, "cpu", corpus, monkeypatch)


@pytest.mark.parametrize("preset", all_readers("qanet_cropped"))
def test_a_step_stays_on_the_device_and_a_batch_gets_there_in_one_copy(preset, corpus, monkeypatch):
    check_static(preset, "meta", corpus, monkeypatch)


@pytest.mark.parametrize(
    "settings",
    [
        {"preset": "qanet_cropped", "crop": 8},
        pytest.param({"preset": "bidaf_char_fusion"}, marks=pytest.mark.slow),
        pytest.param({"preset": "qanet_original", "optimizer.warmup": 40}, marks=pytest.mark.slow),
    ],
    ids=["muon", "adadelta", "adam"],
)
def test_without_dropout_50_static_steps_give_the_plain_loss(settings, corpus, monkeypatch):
    plain = trainer_for(corpus, settings | NO_DROPOUT)
    plain.train_until(200)
    as_on_a_card(monkeypatch)
    static = trainer_for(corpus, settings | NO_DROPOUT)
    static.train_until(200)
    assert static.steps == 50
    assert static.loss == pytest.approx(plain.loss, rel=1e-4)
    torch.testing.assert_close(static.average.model.state_dict(), plain.average.model.state_dict(), atol=5e-3, rtol=0)


@pytest.mark.parametrize(
    "settings",
    [
        QANET | {"optimizer": "muon", "accumulation": 1},
        pytest.param(QANET, marks=pytest.mark.slow),
        pytest.param(QANET | {"precision": "fp16"}, marks=pytest.mark.slow),
        pytest.param({"preset": "bidaf_swapped"}, marks=pytest.mark.slow),
    ],
    ids=["muon", "adam", "scaled", "swaps"],
)
def test_a_run_resumes_exactly_with_graphs_or_without(settings, corpus, monkeypatch):
    as_on_a_card(monkeypatch, Recording)
    whole, stored = trainer_for(corpus, settings | {"graphs": False}), None
    whole.train_until(30)
    for stop, use in ((10, False), (30, True)):
        resumed = trainer_for(corpus, settings | {"graphs": use})
        if stored:
            resumed.load_state_dict(checkpoint.from_bytes(stored))
        resumed.train_until(stop)
        stored = checkpoint.to_bytes(resumed.state_dict())
    assert isinstance(resumed.runner, graphs.Graphs)
    assert_identical(resumed, whole)


@pytest.mark.slow
def test_a_model_of_the_user_s_own_and_its_folds_are_replayed_too(tmp_path, monkeypatch):
    examples = [replace(each, title=str(at % 4)) for at, each in enumerate(practice.generate("dev")[:80])]
    corpus = prepare(write_squad(tmp_path / "all.json", examples), "none", CorpusConfig(folds=2))[0]
    as_on_a_card(monkeypatch, Recording)
    settings = {"model": "examples.gru_reader:build", "batch_size": 4, "max_context": 8, "windows": True}
    plain, graphed = (folds.trainer_for(resolve(settings | {"graphs": use}), corpus, CPU) for use in (False, True))
    for trainer in (plain, graphed):
        trainer.train_until(12)
    assert [type(each.runner) for each in (graphed, *graphed.folds)] == [graphs.Graphs] * 3
    assert_identical(graphed, plain)


class Wrong(Recording):
    def replay(self):
        self.operations = [each for each in self.operations if "_foreach_add_.List" not in str(each[0])]
        super().replay()


class Frozen(Recording):
    def replay(self):
        """It leaves out the three operations that make a mask."""
        drawing = ("empty_like.default", "bernoulli_.float", "div_.Scalar")
        self.operations = [each for each in self.operations if each[0].__name__ not in drawing]
        super().replay()


class Throwing(Recording):
    error = RuntimeError("CUDA error: operation not permitted when stream is capturing")

    def __torch_dispatch__(self, *arguments):
        raise self.error


@pytest.mark.parametrize(
    ("recording", "why"), [(Wrong, "other results"), (Frozen, "the same dropout"), (Recording, "no faster")]
)
def test_graphs_that_fail_their_check_are_given_up_and_leave_no_trace(recording, why, corpus, monkeypatch):
    as_on_a_card(monkeypatch, recording)
    ticks = itertools.count()
    monkeypatch.setattr(graph_check, "clock", lambda device: next(ticks))
    tried, plain = trainer_for(corpus, SMALLEST), trainer_for(corpus, SMALLEST | {"graphs": False})
    for trainer in (tried, plain):
        trainer.train_until(8)
    assert why in tried.try_graphs()
    assert (type(tried.runner), plain.try_graphs()) == (graphs.Plain, None)
    assert_identical(tried, plain)


def test_graphs_that_are_required_end_the_run_where_they_cannot_be_used(corpus, monkeypatch):
    with pytest.raises(UserError, match="only a GPU"):
        trainer_for(corpus, SMALLEST | {"graphs": True}).train_until(1)
    for recording, why in ((Wrong, "other results"), (Throwing, "not permitted")):
        as_on_a_card(monkeypatch, recording)
        with pytest.raises(ModelError, match=f"{why}.*graphs=auto") as raised:
            trainer_for(corpus, SMALLEST | {"graphs": True}).train_until(1)
        assert not isinstance(raised.value, graphs.CaptureError)


def test_running_out_of_memory_in_a_capture_is_raised_as_itself(corpus, monkeypatch):
    as_on_a_card(monkeypatch, Throwing)
    monkeypatch.setattr(Throwing, "error", torch.OutOfMemoryError("CUDA out of memory"))
    with pytest.raises(torch.OutOfMemoryError):
        trainer_for(corpus, SMALLEST).train_until(1)


@pytest.mark.parametrize(
    "error", [Throwing.error, pytest.param(torch.OutOfMemoryError("CUDA out of memory"), marks=pytest.mark.slow)]
)
def test_after_a_capture_that_throws_a_new_process_goes_on_and_says_why(error, corpus, tmp_path, monkeypatch, capsys):
    def run(*words):
        monkeypatch.setattr(sys, "argv", ["qa", *words])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        assert not ended.value.code

    as_on_a_card(monkeypatch, Throwing)
    monkeypatch.setattr(Throwing, "error", error)
    monkeypatch.setattr("qa.system.device.dedicate_process", lambda *_: None)
    commands = []
    monkeypatch.setattr(os, "execv", lambda program, words: commands.append(words))
    words = ["train", "bidaf", "--data", str(corpus.folder), "--output", str(tmp_path)]
    words += ["--set", "budget=4", "--set", "model.width=4"]
    run(*words, "--overwrite")
    assert commands == [[sys.executable, "-m", "qa", *words, "--set", "graphs=false"]]
    assert f"{error}). Training goes on without graphs." in capsys.readouterr().err
    run(*commands[0][3:])
    assert (tmp_path / "model.json").is_file()


def test_the_choice_is_no_part_of_a_configuration():
    assert resolve({"graphs": False}).model_dump() == resolve({}).model_dump()
    with pytest.raises(UserError, match="graphs is 'fast': give auto, true or false"):
        resolve({"graphs": "fast"})


def test_shapes_past_the_limit_run_plainly(monkeypatch):
    as_on_a_card(monkeypatch, Recording)
    monkeypatch.setattr(graphs, "MOST_GRAPHS", 1)
    runner, total, calls = graphs.Graphs(CPU), torch.zeros(()), []

    def work(tensors):
        calls.append(len(tensors["values"]))
        total.add_(tensors["values"].sum())

    for values in ([1.0], [2.0, 4.0], [8.0], [16.0, 32.0]):
        runner.run(work, {"values": torch.tensor(values).numpy()})
    assert (calls, total.item()) == ([1, 2, 2], 63)


def test_packed_arrays_keep_their_values_shapes_and_types():
    tensors = {"odd": torch.tensor([True, False, True]), "one": torch.tensor(0.5), "wide": torch.arange(6).view(2, 3).T}
    arrays = {name: each.numpy() for name, each in tensors.items()}
    torch.testing.assert_close(batch.unpack(*batch.pack(arrays, CPU)), tensors)
