"""What a node finds when it checks itself before a search. The driver reads the report, so torch is imported late."""

import importlib.metadata
import platform
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from qa.system.errors import UserError, summary_of
from tuner.scheduling.packing import Card
from tuner.storage.folder import open_folder

_SHARED = ("ray", "torch", "numpy", "pyarrow", "pydantic", "safetensors")  # what the driver and a node both need


@dataclass
class NodeReport:
    versions: dict[str, str] = field(default_factory=dict)
    cards: list[Card] = field(default_factory=list)
    worker_gb: float = 0.0  # the host memory of a process that has trained on a card
    problems: dict[str, str] = field(default_factory=dict)  # by topic; each names its remedy


def versions(libraries: Sequence[str] = _SHARED) -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in libraries:
        with suppress(importlib.metadata.PackageNotFoundError):
            found[name] = importlib.metadata.version(name)
    return found


def check_node(driver: dict[str, str], uri: str | None, marker: str, cards: int) -> NodeReport:
    """`driver` holds the driver's versions, `marker` is a file that it sees in `uri`, and Ray counts `cards` here."""
    report = NodeReport(versions())
    problems = {
        "versions": _versions_problem(report.versions, driver),
        "storage": uri and _storage_problem(uri, marker),
    }
    if cards:
        from tuner.worker.cards import try_cards

        try:
            report.cards, report.worker_gb = try_cards(cards)
        except UserError as error:
            problems["cards"] = str(error)
    report.problems = {topic: problem for topic, problem in problems.items() if problem}
    return report


def _versions_problem(here: dict[str, str], driver: dict[str, str]) -> str | None:
    if here["python"].split(".")[:2] != driver["python"].split(".")[:2]:
        return f"It has Python {here['python']}, and the driver has {driver['python']}. Install the same on both."
    if here.get("ray") != driver["ray"]:
        remedy = f"Run `pip install ray=={driver['ray']}` there, and start Ray again."
        return f"It has Ray {here.get('ray')}, and the driver has {driver['ray']}. {remedy}"
    if missing := sorted(driver.keys() - here.keys()):
        return f"It lacks {', '.join(missing)}. Install qa-tuner there."
    return None


def _storage_problem(uri: str, marker: str) -> str | None:
    folder, reply = open_folder(uri), f".probe-{platform.node()}-{marker}"
    try:
        if folder.read(marker) is None:
            return f"It does not see {uri}. Use storage that all nodes share, or s3://."
        folder.write(reply, b"")
        folder.delete(reply)
    except OSError as error:
        remedy = "Check its route to that storage, and its permissions or keys (AWS_ACCESS_KEY_ID, AWS_ENDPOINT_URL)."
        return f"It cannot use {uri} ({summary_of(error)}). {remedy}"
    return None
