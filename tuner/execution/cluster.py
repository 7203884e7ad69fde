"""A Ray cluster for one search: a private local one, or an existing one that we join."""

import logging
import os
import secrets
import site
import subprocess
import sys
import time
import traceback
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any

import psutil
import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

import qa
from qa.config import TrainConfig
from qa.data.corpus import Corpus, Miniature
from qa.errors import UserError, summary_of
from tuner.execution import guardian
from tuner.execution.environment import allotted_cpus, allotted_memory, scratch_folder, variables
from tuner.scheduling import packing
from tuner.scheduling.jobs import SpeedTest
from tuner.scheduling.packing import Node, Request
from tuner.spec.options import Resources
from tuner.storage.folder import Folder, open_folder

_NODES_SECONDS = 2.0
_CHECK_SECONDS = 120.0
_TOKEN = secrets.token_hex(32)  # keeps other users out of a local cluster; Ray reads it once per process


class Cluster:
    def __init__(self, scratch: Path, local: bool) -> None:
        self.scratch, self.local = scratch, local
        self.log = scratch / "ray.log"
        self._nodes: dict[str, Node] = {}
        self._listed = -_NODES_SECONDS

    def nodes(self) -> list[Node]:
        """Those that are alive now; they may come and go."""
        if time.monotonic() - self._listed >= _NODES_SECONDS:
            self._listed = time.monotonic()
            resources = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
            self._nodes = {
                key: Node(each.get("CPU", 0), each.get("GPU", 0), each.get("memory", 0) / 2**30)
                for key, each in resources.items()
            }
        return list(self._nodes.values())

    def note_exception(self) -> None:
        with suppress(OSError):
            traceback.print_exc()

    def check_nodes(self, folder: Folder, resources: Resources) -> float | None:
        """Make sure that every node that can take a trial sees the folder. Returns the least MB free on any card."""
        request = packing.request_for(resources)
        packing.refuse_impossible(self.nodes(), resources)
        if self.local and not request.gpus:
            return None
        name = f".probe-{uuid.uuid4().hex}"
        probe = ray.remote(num_cpus=0, max_calls=1, max_retries=0)(_probe)
        try:
            folder.write(name, b"")
        except OSError as error:
            raise UserError(f"{folder} cannot be written: {error.strerror or error}") from error
        try:
            answers = [
                probe.options(scheduling_strategy=NodeAffinitySchedulingStrategy(key, soft=False)).remote(
                    folder.uri, name, bool(request.gpus)
                )
                for key, node in self._nodes.items()
                if node.slots(request)
            ]
            return min((free for cards in ray.get(answers, timeout=_CHECK_SECONDS) for free in cards), default=None)
        except RayTaskError as error:
            raise UserError(f"A node cannot run this search: {error.cause}") from error
        except (GetTimeoutError, RayError) as error:
            raise UserError(f"A node did not answer the check before training ({type(error).__name__}).") from error
        finally:
            folder.delete(name)

    def card_mb(self, resources: Resources) -> float | None:
        """The free memory of a card, without the checks that write to a search's folder."""
        packing.refuse_impossible(self.nodes(), resources)
        if not packing.request_for(resources).gpus:
            return None
        return min(ray.get(ray.remote(num_gpus=1)(_free_on_cards).remote()), default=None)

    def time_configs(
        self, corpus: Corpus, seconds: float, configs: Sequence[TrainConfig], request: Request
    ) -> list[SpeedTest | str]:
        """Time each configuration on a worker, beside the others, and give each up to `seconds`."""
        memory = int(request.memory_gb * 2**30)
        small: Any = ray.put(Miniature(corpus))
        task = ray.remote(num_cpus=request.cpus, num_gpus=request.gpus, memory=memory, max_retries=0)(_time_steps)
        results: list[SpeedTest | str] = []
        for answer in [task.remote(config, small, request) for config in configs]:
            try:
                results.append(ray.get(answer, timeout=seconds + _CHECK_SECONDS))
            except GetTimeoutError:
                ray.cancel(answer, force=True)
                results.append(f"It hung, or found no room on the cluster, for {seconds:g} s.")
            except RayError as error:
                results.append(summary_of(error))
        return results


def _time_steps(config: TrainConfig, corpus: Corpus, request: Request) -> SpeedTest | str:
    from tuner.worker.speed_test import time_steps  # imports torch, which the driver does without

    restore_home()
    return time_steps(config, corpus, request)


def _probe(uri: str, name: str, wants_gpus: bool) -> list[float]:
    restore_home()
    if open_folder(uri).read(name) is None:
        raise OSError(f"{os.uname().nodename} does not see {uri}. Use storage that all nodes share, or s3://.")
    return _free_on_cards() if wants_gpus else []


def _free_on_cards() -> list[float]:
    import torch

    return [torch.cuda.mem_get_info(card)[0] / 2**20 for card in range(torch.cuda.device_count())]


def restore_home() -> None:
    """A local cluster's workers inherit the head's stand-in for the home folder, which has no keys or caches."""
    if home := os.environ.get("QA_TUNER_HOME"):
        os.environ["HOME"] = home


@contextmanager
def open_cluster(address: str | None, code: Sequence[Path]) -> Iterator[Cluster]:
    """`code` is the user's own modules. Until the end, whatever this process prints goes to the cluster's log."""
    if ray.is_initialized():
        raise UserError("This process is already connected to Ray. Call ray.shutdown() first, and pass `address`.")
    modules = [Path(qa.__file__).parent, Path(__file__).parents[1], *code]
    with ExitStack() as stack:
        cluster = Cluster(stack.enter_context(scratch_folder()), local=address is None)
        stack.enter_context(_output_to(cluster.log))
        others = psutil.Process().children()
        stack.callback(_shut_down, others)
        if address is None:
            _start(cluster.scratch, modules)
        else:
            _join(address, modules)
        stack.enter_context(_guarded(cluster.scratch, _descendants(others)))
        yield cluster


def _start(scratch: Path, modules: Sequence[Path]) -> None:
    # Ray's head asks cloud metadata addresses where it is, unless it finds this file in its home.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}")
    paths = [*sys.path, *(str(module.parent) for module in modules)]
    inherited = {
        "HOME": str(scratch),
        "QA_TUNER_HOME": str(Path.home()),
        "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or _TOKEN,
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONPATH": os.pathsep.join(dict.fromkeys(str(Path(path).resolve()) for path in paths)),
    }
    with variables(inherited):
        ray.init(
            "local",
            num_cpus=allotted_cpus(),
            include_dashboard=False,
            object_store_memory=100 * 2**20,  # nothing large passes through it
            _memory=allotted_memory(),
            _temp_dir=str(scratch),
        )


def _join(address: str, modules: Sequence[Path]) -> None:
    """The code goes to each node once, through Ray."""
    environment: dict[str, Any] = {"py_modules": [str(module) for module in modules], "excludes": ["__pycache__"]}
    try:
        ray.init(address, runtime_env=environment)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise UserError(f"Cannot join the Ray cluster at {address}: {str(error).splitlines()[0]}") from error


@contextmanager
def _output_to(path: Path) -> Iterator[None]:
    logger = logging.getLogger("ray")
    handlers = logger.handlers
    with path.open("a", buffering=1, encoding="utf-8") as log, redirect_stdout(log), redirect_stderr(log):
        logger.handlers = [logging.StreamHandler(log)]
        try:
            yield
        finally:
            logger.handlers = handlers


def _descendants(others: Sequence[psutil.Process]) -> list[psutil.Process]:
    """This process's children but for `others`, and theirs: the ones that Ray started."""
    found = [child for child in psutil.Process().children() if child not in others]
    for child in list(found):
        with suppress(psutil.Error):
            found += child.children(recursive=True)
    return found


@contextmanager
def _guarded(scratch: Path, processes: Sequence[psutil.Process]) -> Iterator[None]:
    command = [sys.executable, "-P", guardian.__file__, str(scratch), *(str(process.pid) for process in processes)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as watching:
        try:
            yield
        finally:
            watching.kill()


def _shut_down(others: Sequence[psutil.Process]) -> None:
    """Busy workers would outlive Ray's own shutdown."""
    started = _descendants(others)
    ray.shutdown()
    for process in started:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(started, timeout=2)
