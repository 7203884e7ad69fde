"""The function that Ray Tune runs. A Ray trial is one attempt at one of ours."""

import gc
from typing import Any

import ray
from ray import tune

from tuner.execution.cluster import restore_home
from tuner.scheduling.jobs import Job, Message


def trainable(config: dict[str, Any]) -> None:
    from qa.device import dedicate_process
    from tuner.worker.attempt import run_attempt  # imports torch, which the driver does without

    def report(message: Message) -> None:
        tune.report({"message": message})

    job: Job = config["job"]
    restore_home()
    dedicate_process(max(1, int(job.request.cpus)))
    card = f"gpu{ray.get_gpu_ids()[0]}" if job.request.gpus else "cpu"
    finished = run_attempt(job, report, f"{ray.get_runtime_context().get_node_id()[:8]}/{card}")
    if finished.reason != "done":
        gc.collect()  # a traceback holds the model, and the next trial gets this process
    report(finished)


def resources(config: dict[str, Any]) -> tune.PlacementGroupFactory:
    request = config["job"].request
    return tune.PlacementGroupFactory(
        [{"CPU": request.cpus, "GPU": request.gpus, "memory": int(request.memory_gb * 2**30)}]
    )
