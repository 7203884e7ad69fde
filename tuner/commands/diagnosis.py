"""The findings of `tuner doctor`, and its check of steps, which imports nothing that a search alone needs."""

import platform
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from qa.config.resolve import resolve
from qa.config.schema import TrainConfig
from qa.config.settings import Settings
from qa.data.corpus import Corpus, Miniature
from qa.data.prepare import prepare
from qa.system.errors import summary_of
from tuner.worker.node_check import versions

if TYPE_CHECKING:
    from tuner.worker.epochs import Epochs

NO_GPU = "If there should be one, check `nvidia-smi`, and that the job or container was given it."
Status = Literal["ok", "warning", "failed"]


@dataclass(frozen=True)
class Workload:
    """What the devices are tried on."""

    corpus: Corpus
    settings: Settings  # of the model whose epoch is timed

    @classmethod
    def of(cls, data: str | None, vectors: str | None, settings: Settings, say: Callable[[str], None]) -> "Workload":
        """Without `data`, nothing is downloaded."""
        data, vectors = (data, vectors) if data else ("practice", vectors or "none")
        return cls(prepare(data, vectors, resolve({"preset": "qanet_fast"} | settings).corpus, say=say)[0], settings)

    def preset(self, on_card: bool) -> str:
        return str(self.settings.get("preset", "qanet_original" if on_card else "qanet_cropped"))

    def config(self, on_card: bool) -> TrainConfig:
        return resolve(self.settings | {"preset": self.preset(on_card)})


@dataclass
class Diagnosis:
    """Its fields are the JSON. Each check is shown as soon as it is made."""

    say: Callable[[str], None]
    nodes: list[dict[str, Any]] = field(default_factory=list)
    checks: list[dict[str, Any]] = field(default_factory=list)
    began: float = field(default_factory=time.monotonic)

    def note(self, where: object, check: str, status: Status, detail: str, **figures: object) -> None:
        if not self.checks or self.checks[-1]["where"] != str(where):
            self.say(f"\n{where}")
        self.checks.append({"where": str(where), "check": check, "status": status, "detail": detail, **figures})
        self.say(f"  {status.upper() if status == 'failed' else status:<8}{check:<12}{detail}")

    @property
    def failures(self) -> list[dict[str, Any]]:
        return [check for check in self.checks if check["status"] == "failed"]

    def as_json(self) -> dict[str, Any]:
        driver = {"host": platform.node(), "platform": platform.platform(), "versions": versions()}
        outcome = {"ok": not self.failures, "seconds": round(time.monotonic() - self.began, 1)}
        return outcome | {"driver": driver, "nodes": self.nodes, "checks": self.checks}


def check_steps(workload: Workload, say: Callable[[str], None]) -> Diagnosis:
    """Only the training steps, in this process. It needs neither Ray nor MLflow."""
    from qa.system.device import dedicate_process, default_device, describe
    from tuner.worker import cards, epochs

    dedicate_process(1)
    diagnosis, device = Diagnosis(say), default_device()
    where, on_card = f"{describe(device)} of {platform.node()}", device.type == "cuda"
    if not on_card:
        diagnosis.note(where, "cards", "warning", f"torch sees no GPU, so the CPU is tested. {NO_GPU}")
    for check, passed, detail in cards.examine(device, Miniature(workload.corpus, 256)):
        diagnosis.note(where, check, "ok" if passed else "failed", detail)
    try:
        timed = epochs.time_epochs(workload.config(on_card), workload.corpus, device)
    except (RuntimeError, ArithmeticError) as error:
        diagnosis.note(where, "epoch", "failed", summary_of(error))
    else:
        note_epochs(diagnosis, where, workload, on_card, timed)
    return diagnosis


def note_epochs(diagnosis: Diagnosis, where: str, workload: Workload, on_card: bool, timed: "Epochs") -> None:
    ways = {"plain": "without graphs", "graphs": "with them"}
    times = ", and ".join(f"{seconds:,.1f} s {ways[way]}" for way, seconds in timed.seconds.items())
    detail = f"An epoch of {workload.preset(on_card)} on {workload.corpus.info.label} takes {times}."
    diagnosis.note(where, "epoch", "ok", detail, epoch_seconds=timed.seconds, peak_mb=timed.peak_mb)
    if timed.problem:
        diagnosis.note(where, "graphs", "warning", timed.problem)
