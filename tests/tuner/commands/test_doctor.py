"""`tuner doctor`, on this machine, and its tests of a card, on a CPU that stands where the card would."""

import json
import sys

import pytest
import torch

from qa.training.trainer import Trainer
from tests.support.servers import free_ports
from tuner.worker import cards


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
    assert passed.keys() >= {"ray", "versions", "storage", "steps", "checkpoint", "together"}
    assert passed["together"]["examples_per_s"]["1"] > 0
    assert found["nodes"][0]["versions"]["python"] == sys.version.split()[0]
    assert "hunter2" not in result.out + result.err
    assert list(shell.folder.iterdir()) == []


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
