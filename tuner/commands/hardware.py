"""Fitting a search to the cluster that it finds, so that a GPU is used, waited for or refused, and never missed."""

import math
import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from qa.data.corpus import Corpus
from qa.pretrained.start import Assets, assets_of
from qa.system.errors import UserError
from tuner.commands.request import SearchRequest
from tuner.execution import environment, mps
from tuner.scheduling import packing
from tuner.scheduling.dispatch import STOP_SECONDS
from tuner.scheduling.jobs import CAPTURE_FAILED, with_graphs
from tuner.spec.checks import spread_points
from tuner.spec.options import Options
from tuner.spec.search_spec import SearchSpec

if TYPE_CHECKING:
    from tuner.execution.cluster import Cluster

Say = Callable[[str], None]


def spec_for(request: SearchRequest, cluster: "Cluster", say: Say) -> SearchSpec:
    """Without --profile, the hardware chooses."""
    if request.profile or cluster.has_gpus:
        return request.spec_for(cluster.nodes())
    if cluster.local and environment.allotted_gpus():
        raise UserError("Slurm gave this job a GPU, but Ray sees none. Check `nvidia-smi`, or use --profile cpu.")
    hint = "" if cluster.local else " To wait for GPU nodes instead, use --profile gpu --set autoscale=true."
    say(f"Ray sees no GPU, so trials will train on the CPU.{hint}")
    return request.spec_for(cluster.nodes())


def adapted(options: Options, cluster: "Cluster") -> Options:
    """With the host memory that a worker on a card was found to hold."""
    changes: dict[str, object] = {}
    if packing.request_for(options).gpus:
        measured = max((report.worker_gb for report in cluster.reports.values()), default=0)
        if options.memory_per_trial_gb == Options().memory_per_trial_gb < measured:
            largest = max(member.room.memory_gb for member in cluster.reports)
            changes["memory_per_trial_gb"] = min(largest, math.ceil(10 * packing.HEADROOM * measured) / 10)
    return options.model_copy(update=changes)


def notices(options: Options, requested: Options, cluster: "Cluster") -> list[str]:
    lines = []
    if packing.request_for(options).gpus and options.simulate_gpus:
        lines.append("warning: simulate_gpus is on, so trials hold shares of GPUs but train on the CPU.")
    if packing.request_for(options).gpus and not cluster.has_gpus:
        lines.append("The cluster has no GPU yet. Trials wait until one joins.")
    if options.memory_per_trial_gb > requested.memory_per_trial_gb:
        lines.append(f"Each trial reserves {options.memory_per_trial_gb:g} GB of host memory, as measured on a card.")
    if environment.JOB_CONFIG in os.environ and float(os.environ.get(environment.JOB_STOP_WAIT, 3)) < STOP_SECONDS:
        remedy = f"Start Ray with {environment.JOB_STOP_WAIT}=30."
        lines.append(f"warning: `ray job stop` would kill trials before they store their checkpoints. {remedy}")
    return lines


def paying_share(
    spec: SearchSpec, corpus: Corpus, trials: int, cluster: "Cluster", say: Say, assets: Assets = assets_of
) -> float:
    """Under `auto`, the smallest share of a card at which the card still gets more done.

    With a fixed share, trials are timed together only to learn whether MPS pays.
    """
    is_auto = spec.options.gpus_per_trial == "auto"
    if not is_auto and not (cluster.local and mps.may_start()):
        return 0.0
    speeds = shared_speeds(spec, corpus, trials, cluster, say, assets)
    return packing.paying_share(speeds) if is_auto and speeds else 0.0


def shared_speeds(
    spec: SearchSpec, corpus: Corpus, trials: int, cluster: "Cluster", say: Say, assets: Assets = assets_of
) -> dict[int, float]:
    """A card's total speed under 1, 2, 4 or more trials. It is measured once, and MPS is left running if it pays."""
    options, nodes, request = spec.options, cluster.nodes(), packing.request_for(spec.options)
    if not request.gpus or not cluster.cards or cluster.shared_speeds is not None:
        return cluster.shared_speeds or {}
    share = max(request.gpus, packing.spread_share(nodes, options, trials))
    room = max(node.slots(request) / node.gpus for node in nodes if node.gpus)
    if (most := int(min(1 / share, room, trials, options.max_concurrent or trials))) < 2:
        return {}
    config = spec.config(next(iter([*spread_points(spec, 1), *spec.references.values()]), {}))
    is_auto = options.gpus_per_trial == "auto"

    def timed(graphs: bool | str = options.graphs) -> dict[int, float]:
        speeds: dict[int, float] = {}
        try:
            with cluster.crew(most, request._replace(cpus=most * request.cpus, gpus=1.0), say) as workers:
                for count, speed in workers.speeds(with_graphs(config, graphs), corpus, assets(config)):
                    speeds[count] = speed
                    say(f"  {count} together: {speed:,.0f} examples/s in all")
                    if is_auto and packing.paying_share(speeds) > 1 / count:
                        break
        except UserError as error:  # such as a card that has no memory for more
            say(f"  The timing ended early: {error}")
            if graphs and CAPTURE_FAILED in str(error):
                return timed(graphs=False)
        return speeds

    say(f"Timing up to {most} trials together on one card, to see how far sharing it pays.")
    cluster.shared_speeds = plain = timed()
    if not plain or not cluster.local or not mps.may_start():
        return plain
    say("Timing them under NVIDIA's MPS, which lets them use the card at once rather than in turns.")
    try:
        cluster.mps.start(cluster.cards)
        together = timed()
    except UserError as error:
        say(f"  {error}")
        together = {}
    if together and _total(together, is_auto) > packing.WORTH_SHARING * _total(plain, is_auto):
        say("That is faster, so the search keeps MPS running until it ends.")
        cluster.shared_speeds = together
    else:
        say("That gains nothing, so the search goes without MPS.")
        cluster.mps.stop()
    return cluster.shared_speeds


def _total(speeds: Mapping[int, float], is_auto: bool) -> float:
    """With as many trials on the card as the search would put there."""
    return speeds[round(1 / packing.paying_share(speeds)) if is_auto else max(speeds)]
