"""`tuner doctor`, on this machine, and its tests of a card, on a CPU that stands where the card would."""

import json
import shutil
import sys

import pytest
import torch

from qa.config.resolve import resolve
from qa.training import graph_check, graphs
from qa.training.trainer import Trainer
from tests.support.data import CPU
from tests.support.replay import Recording, as_on_a_card
from tests.support.servers import free_ports
from tuner.worker import cards, epochs


@pytest.mark.slow
def test_it_reports_what_works_and_exits_2_with_the_remedy_for_what_does_not(shell):
    store = f"http://user:hunter2@127.0.0.1:{free_ports(1)[0]}"
    quick = "import sys, tuner.commands.doctor as d, tuner.cli; d.TOGETHER = 1; tuner.cli.main()"
    result = shell.run("-c", quick, "doctor", "--json", "--tracking-uri", store, code=2)
    found = json.loads(result.out)
    [failure] = [check for check in found["checks"] if check["status"] == "failed"]
    assert (found["ok"], failure["check"]) == (False, "tracking")
    assert found["nodes"][0]["host"] in failure["where"]
    assert "--host 0.0.0.0" in result.err.splitlines()[-1]
    passed = {check["check"]: check for check in found["checks"] if check["status"] == "ok"}
    assert passed.keys() >= {"ray", "versions", "storage", "steps", "checkpoint", "epoch", "together"}
    assert passed["together"]["examples_per_s"]["1"] > 0
    assert found["nodes"][0]["versions"]["python"] == sys.version.split()[0]
    assert "hunter2" not in result.out + result.err
    assert list(shell.folder.iterdir()) == []


@pytest.mark.slow
def test_the_steps_are_checked_on_a_carried_corpus_with_no_ray_mlflow_or_spacy(shell, corpus):
    absent = ["ray", "mlflow", "spacy", "optuna", "scipy", "sqlalchemy", "jinja2", "matplotlib", "rich", "requests"]
    bare = f"import sys; sys.modules.update(dict.fromkeys({absent})); import tuner.cli; tuner.cli.main()"
    carried = shutil.copytree(corpus.folder, shell.folder / "carried")
    result = shell.run("-c", bare, "doctor", "--steps-only", "--json", "--data", carried, "--set", "model.width=8")
    passed = {check["check"]: check for check in json.loads(result.out)["checks"] if check["status"] == "ok"}
    assert passed.keys() >= {"steps", "checkpoint", "epoch"}
    assert passed["epoch"]["epoch_seconds"]["plain"] > 0


@pytest.mark.slow
def test_an_epoch_is_timed_with_graphs_too_or_it_says_why_not(corpus, monkeypatch):
    config = resolve(
        {"preset": "bidaf", "model.width": 4, "model.layers": 1, "batch_size": 2, "max_context": 8, "windows": True}
    )
    as_on_a_card(monkeypatch, Recording)
    monkeypatch.setattr(epochs, "CPU_SECONDS", 0)
    monkeypatch.setattr(graph_check, "objection", lambda *_, timed: None)
    timed = epochs.time_epochs(config, corpus, CPU)
    assert (list(timed.seconds), timed.problem) == (["plain", "graphs"], None)

    def throw(work, pool):
        raise RuntimeError("CUDA error: operation not permitted")

    monkeypatch.setattr(graphs, "run_and_capture", throw)
    timed = epochs.time_epochs(config, corpus, CPU)
    assert list(timed.seconds) == ["plain"]
    assert "not permitted" in timed.problem


def test_a_device_that_computes_wrongly_or_restores_wrongly_fails(corpus, monkeypatch):
    other = torch.device("cpu", 0)  # not equal to the CPU that it is compared with
    monkeypatch.setattr(cards, "PRESETS", ["qanet_fast"])
    monkeypatch.setattr(cards, "STEPS", 1)
    monkeypatch.setattr(cards, "memory_cap", lambda device: "")

    def passed():
        return [ok for _, ok, _ in cards.examine(other, corpus)[:2]]

    assert passed() == [True, True]
    backward = Trainer.backward

    def miscomputing(self, windows):
        loss = backward(self, windows)
        for each in self.parameters.values():
            if self.device == other and each.grad is not None:
                each.grad.abs_()
        return loss

    monkeypatch.setattr(Trainer, "backward", miscomputing)
    monkeypatch.setattr(Trainer, "load_state_dict", lambda self, state: None)
    assert passed() == [False, False]
