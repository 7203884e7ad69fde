"""`tuner doctor`: finding out in two minutes what would otherwise end a night's search."""

import platform
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

from qa.config.resolve import resolve
from qa.system.errors import UserError
from tuner.commands.diagnosis import NO_GPU, Diagnosis, Workload, note_epochs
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


def doctor(
    address: str | None, output: str | None, tracking: str | None, workload: Workload, say: Callable[[str], None]
) -> Diagnosis:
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
                diagnosis.note(here, "cards", "warning", f"Ray sees no GPU, so the CPU is tested. {NO_GPU}")
            reports = _check_nodes(diagnosis, cluster, folder, None if file else uri)
            _examine_devices(diagnosis, cluster, reports, workload)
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


def _examine_devices(
    diagnosis: Diagnosis, cluster: "Cluster", reports: dict["Member", NodeReport], workload: Workload
) -> None:
    """One card of each kind; or, where there is none, the cores of the largest node."""
    sound = {member: each for member, each in reports.items() if not each.problems.keys() - {"storage", "tracking"}}
    kinds = {card.name: (member, card) for member, report in sound.items() for card in report.cards}
    largest = max((each for each in sound if each.room.cpus >= 1), key=lambda each: each.room.cpus, default=None)
    devices: list[tuple[Member, Card | None]] = [*kinds.values()]
    if largest and not cluster.has_gpus:
        devices.append((largest, None))
    for member, card in devices:
        mixed = len({each.name for each in reports[member].cards}) > 1
        _examine(diagnosis, cluster, workload, member, card, mixed)


def _examine(
    diagnosis: Diagnosis, cluster: "Cluster", workload: Workload, member: "Member", card: Card | None, mixed: bool
) -> None:
    """Ray cannot be asked for one particular card, so on a node with `mixed` kinds all of them are reserved."""
    where, cores = f"{card.name if card else 'The CPU'} of {member}", min(TOGETHER, int(member.room.cpus))
    request = Request(cores, (member.room.gpus if mixed else 1.0) if card else 0.0, 0)
    size, number = TOGETHER if card else cores, card.number if card and mixed else 0
    corpus, on_card, check = workload.corpus, card is not None, "epoch"
    try:
        with cluster.crew(1, request, diagnosis.say, member, number) as alone:  # a failed capture may spoil it
            for name, passed, detail in alone.examine(corpus):
                diagnosis.note(where, name, "ok" if passed else "failed", detail)
            timed = alone.time_epochs(workload.config(on_card), corpus)
        note_epochs(diagnosis, where, workload, on_card, timed)
        check = "together"
        shared = resolve({"preset": "qanet_fast", "graphs": "auto" if "graphs" in timed.seconds else False})
        with cluster.crew(size, request, diagnosis.say, member, number) as workers:
            speeds = dict(workers.speeds(shared, corpus))
    except UserError as error:
        remedy = "Check that nothing else holds it, and that `nvidia-smi -q` gives its compute mode as Default."
        diagnosis.note(where, check, "failed", f"{error} {remedy if card else ''}".strip())
        return
    detail = "; ".join(f"{count} at once: {speed:,.0f}" for count, speed in speeds.items())
    advice = f" Sharing pays down to gpus_per_trial={packing.paying_share(speeds):g}." if card else ""
    diagnosis.note(where, "together", "ok", f"qanet_fast, in examples/s. {detail}.{advice}", examples_per_s=speeds)
