"""`tuner doctor`: finding out in two minutes what would otherwise end a night's search."""

import platform
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from qa.config.resolve import resolve
from qa.config.schema import CorpusConfig
from qa.data.corpus import Corpus
from qa.data.prepare import prepare
from qa.system.errors import UserError
from tuner.commands.new_folder import removed_if_unused
from tuner.execution import environment
from tuner.execution.connection import connected, surroundings
from tuner.scheduling import packing
from tuner.scheduling.packing import Card, Request
from tuner.storage.folder import Folder, marked, reach_folder
from tuner.views.tracking import reach
from tuner.views.tracking_uri import sqlite_file, tracking_uri, without_secrets
from tuner.worker.node_check import NodeReport, check_node, versions

if TYPE_CHECKING:
    from tuner.execution.cluster import Cluster
    from tuner.execution.inspection import Member

TOGETHER = 4
Status = Literal["ok", "warning", "failed"]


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


def doctor(address: str | None, output: str | None, tracking: str | None, say: Callable[[str], None]) -> Diagnosis:
    diagnosis, here, uri = Diagnosis(say), f"This machine, {platform.node()}", tracking_uri(tracking)
    if file := sqlite_file(uri):
        problem = reach.file_problem(file)
        diagnosis.note(here, "tracking", "failed" if problem else "ok", problem or f"{file} can be written.")
    folder = None
    try:
        folder = reach_folder(output or "runs")
    except UserError as error:
        diagnosis.note(here, "storage", "failed", f"{str(error).rstrip('.')}. Check the address and the keys.")
    try:
        address = environment.cluster_address(address)
        with surroundings(address), connected(address, []) as cluster:
            diagnosis.note(here, "ray", "ok", f"The cluster has {packing.describe(cluster.nodes())}.")
            if not cluster.has_gpus:
                remedy = "If there should be one, check `nvidia-smi`, and that the job or container was given it."
                diagnosis.note(here, "cards", "warning", f"Ray sees no GPU, so the CPU is tested. {remedy}")
            reports = _check_nodes(diagnosis, cluster, folder, None if file else uri)
            _examine_devices(diagnosis, cluster, reports)
    except UserError as error:
        diagnosis.note(here, "start", "failed", str(error))
    return diagnosis


def _check_node(arguments: tuple[Any, ...], tracking: str | None) -> NodeReport:
    report = check_node(*arguments)
    if problem := tracking and reach.store_problem(tracking):
        report.problems["tracking"] = problem
    return report


def _check_nodes(
    diagnosis: Diagnosis, cluster: "Cluster", folder: Folder | None, tracking: str | None
) -> dict["Member", NodeReport]:
    ours = versions()
    with removed_if_unused(folder), marked(folder) as marker:
        reports = cluster.inspect(
            cluster.members(),
            lambda each: partial(_check_node, (ours, folder and folder.uri, marker, int(each.room.gpus)), tracking),
        )
    for member, report in reports.items():
        cards = [card._asdict() for card in report.cards]
        facts = {"versions": report.versions, "cards": cards, "worker_gb": report.worker_gb}
        diagnosis.nodes.append({"host": member.host, "ip": member.ip, **asdict(member.room), **facts})
        seen = {
            "versions": ", ".join(f"{name} {report.versions.get(name)}" for name in ("python", "ray", "torch")),
            "storage": f"It reads and writes {folder}." if folder else None,
            "tracking": tracking and f"{without_secrets(tracking)} answers.",
            "cards": ", ".join(f"{card.name} ({card.free_mb / 1024:.0f} GB free)" for card in report.cards),
        }
        for topic, detail in (({} if "workers" in report.problems else seen) | report.problems).items():
            if detail:
                diagnosis.note(f"Node {member}", topic, "failed" if topic in report.problems else "ok", detail)
        theirs, own = (each.get("torch", "").partition("+")[0] for each in (report.versions, ours))
        if theirs and theirs != own:
            detail = f"It has torch {theirs}, and this machine has {own}. Install the same, so that trials compare."
            diagnosis.note(f"Node {member}", "versions", "warning", detail)
    return reports


def _examine_devices(diagnosis: Diagnosis, cluster: "Cluster", reports: dict["Member", NodeReport]) -> None:
    """One card of each kind; or, where there is none, the cores of the largest node."""
    sound = {member: each for member, each in reports.items() if not each.problems.keys() - {"storage", "tracking"}}
    kinds = {card.name: (member, card) for member, report in sound.items() for card in report.cards}
    largest = max((each for each in sound if each.room.cpus >= 1), key=lambda each: each.room.cpus, default=None)
    devices: list[tuple[Member, Card | None]] = [*kinds.values()]
    if largest and not cluster.has_gpus:
        devices.append((largest, None))
    for member, card in devices:
        mixed = len({each.name for each in reports[member].cards}) > 1
        _examine(diagnosis, cluster, prepare("practice", "none", CorpusConfig())[0], member, card, mixed)


def _examine(
    diagnosis: Diagnosis, cluster: "Cluster", corpus: Corpus, member: "Member", card: Card | None, mixed: bool
) -> None:
    """Ray cannot be asked for one particular card, so on a node with `mixed` kinds all of them are reserved."""
    where, cores = f"{card.name if card else 'The CPU'} of {member}", min(TOGETHER, int(member.room.cpus))
    request = Request(cores, (member.room.gpus if mixed else 1.0) if card else 0.0, 0)
    size, number = TOGETHER if card else cores, card.number if card and mixed else 0
    try:
        with cluster.crew(size, request, diagnosis.say, member, number) as workers:
            for check, passed, detail in workers.examine(corpus):
                diagnosis.note(where, check, "ok" if passed else "failed", detail)
            speeds = dict(workers.speeds(resolve({"preset": "qanet_fast"}), corpus))
    except UserError as error:
        remedy = "Check that nothing else holds it, and that `nvidia-smi -q` gives its compute mode as Default."
        diagnosis.note(where, "together", "failed", f"{error} {remedy if card else ''}".strip())
        return
    detail = "; ".join(f"{count} at once: {speed:,.0f}" for count, speed in speeds.items())
    advice = f" Sharing pays down to gpus_per_trial={packing.paying_share(speeds):g}." if card else ""
    diagnosis.note(where, "together", "ok", f"qanet_fast, in examples/s. {detail}.{advice}", examples_per_s=speeds)
