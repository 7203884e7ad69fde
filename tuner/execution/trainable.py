"""The function that Ray Tune runs. A Ray trial is one attempt at one of ours."""

import gc
from typing import Any

from ray import tune

from tuner.execution.cluster import bundle
from tuner.execution.inspection import take_place
from tuner.scheduling.jobs import Finished, Job, Message


class SpoiledWorkerError(Exception):
    """Tune gives the next trial a new process after an exception, and this one otherwise."""


def trainable(config: dict[str, Any]) -> None:
    from qa.system.device import dedicate_process
    from tuner.worker.attempt import run_attempt  # imports torch, which the driver does without

    def report(message: Message | None) -> None:
        tune.report({"message": message})

    job: Job = config["job"]
    place = take_place(bool(job.request.gpus), job.mps)
    dedicate_process(max(1, int(job.request.cpus)), job.config.precision)
    report(None)  # the worker is sound; from here on, a failure is the trial's
    finished = run_attempt(job, report, place)
    if finished.reason != "done" or job.request.gpus:
        gc.collect()  # a traceback may hold the model and its graphs, and the next trial gets this process
    report(finished)
    if may_have_spoiled(job, finished):
        raise SpoiledWorkerError(finished.message)


def may_have_spoiled(job: Job, finished: Finished) -> bool:
    """After a device-side assert or an illegal access, every CUDA call in the process fails.

    Such a fault surfaces late and in many wordings, a failed allocation among them, so no failure on a card is trusted.
    """
    failures = "error", "out_of_memory", "card_fault", "no_card", "no_graphs"
    return finished.reason in failures and bool(job.request.gpus or "CUDA" in str(finished.message))


def resources(config: dict[str, Any]) -> tune.PlacementGroupFactory:
    return tune.PlacementGroupFactory([bundle(config["job"].request)])
