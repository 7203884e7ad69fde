"""Check and time one GPU in under ten minutes, on a machine that has neither Ray, spaCy, MLflow nor a network.

    python -m benchmarks.card FOLDER --pack [--data SRC] [--vectors SRC]     at home, with the whole project installed
    python -m benchmarks.card FOLDER [--preset NAME] [--set KEY=VALUE]...    on the GPU's machine, in a clone

It runs the CUDA tests, times an epoch with and without `compile`, and times one, two and four trials on the card. Each
result is a line of JSON, printed as soon as it is known. docs/hardware.md lists the packages that it needs.
"""

import argparse
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from qa.config.resolve import resolve
from qa.config.schema import CorpusConfig
from qa.config.settings import parse_assignments
from qa.data.corpus import CorpusInfo, Miniature
from qa.data.split import Split
from qa.data.vocabulary import Inputs
from qa.system.device import dedicate_process, default_device, describe, peak_memory_mb
from qa.system.errors import UserError, summary_of
from qa.training import bench
from qa.training.trainer import Trainer

ROOT = Path(__file__).resolve().parents[1]
FACTS, PRACTICE = "facts.json", "practice"
# The most seconds for each part, which add up to under ten minutes.
TESTS, EAGER, COMPILED, TOGETHER = 120, 90, 180, 60


def pack(folder: Path, data: str | None, vectors: str | None) -> None:
    """A sample with the data's lengths, to time on; and the practice corpus, which the tests can learn."""
    from qa.data.prepare import prepare

    corpus = prepare(data, vectors, CorpusConfig())[0]
    shutil.copytree(prepare("practice", "none", CorpusConfig())[0].folder, folder / PRACTICE, dirs_exist_ok=True)
    Miniature(corpus).train.save(folder, "train")
    facts = {"info": corpus.info.model_dump(mode="json"), "inputs": asdict(corpus.vocabulary.inputs)}
    (folder / FACTS).write_text(json.dumps(facts))


class Packed(Miniature):
    def __init__(self, folder: Path) -> None:
        facts = json.loads((folder / FACTS).read_text())
        self.info, self._inputs = CorpusInfo.model_validate(facts["info"]), Inputs(**facts["inputs"])
        self.train = Split.load(folder, "train")


def cuda_tests(folder: Path) -> dict[str, Any]:
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--confcutdir", "tests/cuda", "tests/cuda"]
    environment = os.environ | {"QA_TEST_CORPUS": str(folder.resolve() / PRACTICE)}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=TESTS)
    if done.returncode:
        print(done.stdout, done.stderr, file=sys.stderr)
        raise RuntimeError("The CUDA tests failed, as printed above.")
    return {"summary": done.stdout.splitlines()[-1]}


def _trainer(folder: Path, settings: dict[str, Any]) -> Trainer:
    config = resolve(settings | {"budget": 10**9})
    dedicate_process(1, config.precision)
    return Trainer(config, Packed(folder), default_device())


def epoch(folder: Path, settings: dict[str, Any], seconds: float) -> dict[str, Any]:
    """The real loop, for an epoch or for `seconds`, whichever is shorter. A shorter stretch is scaled up."""
    trainer, began = _trainer(folder, settings), time.perf_counter()
    bench.warmed_up(trainer)
    warming, questions = time.perf_counter() - began, trainer.corpus.info.splits["train"].questions
    stretch = trainer.train_until(trainer.examples + questions, seconds)
    return {
        "epoch_seconds": round(questions * stretch.seconds / stretch.examples, 1),
        "examples_timed": stretch.examples,
        "warm_up_seconds": round(warming, 1),
        "peak_mb": round(peak_memory_mb(trainer.device)),
    }


def one_of_several(folder: Path, settings: dict[str, Any], seconds: float, ready: Any) -> float:
    trainer = _trainer(folder, settings)
    batches = bench.warmed_up(trainer)
    ready.wait()
    return bench.timed_rounds(trainer, batches, seconds)


def in_processes(count: int, limit: float, function: Callable[..., Any], *arguments: Any) -> list[Any]:
    """Each in a fresh process, as a trial is. They are ended after `limit` seconds."""
    with multiprocessing.get_context("spawn").Pool(count) as pool:
        return pool.starmap_async(function, [arguments] * count, chunksize=1).get(limit)


def together(count: int, folder: Path, settings: dict[str, Any], seconds: float) -> dict[str, Any]:
    with multiprocessing.get_context("spawn").Manager() as manager:
        speeds = in_processes(count, TOGETHER, one_of_several, folder, settings, seconds, manager.Barrier(count))
    return {"examples_per_s": round(sum(speeds), 1)}


def check(folder: Path, settings: dict[str, Any], seconds: float) -> bool:
    """A part that fails or overruns says so, and the others still run. Returns whether all went well."""
    parts: dict[str, Callable[[], dict[str, Any]]] = {
        "device": lambda: {"name": describe(default_device()), "torch": torch.__version__},
        "tests": lambda: cuda_tests(folder),
        "epoch": lambda: in_processes(1, EAGER, epoch, folder, settings, seconds)[0],
        "epoch, compiled": lambda: in_processes(1, COMPILED, epoch, folder, settings | {"compile": True}, seconds)[0],
    } | {f"{n} at once": lambda n=n: together(n, folder, settings, seconds / 4) for n in (1, 2, 4)}
    well = True
    for name, part in parts.items():
        try:
            found = part()
        except (multiprocessing.TimeoutError, subprocess.TimeoutExpired):
            found = {"error": "It ran out of time."}
        except Exception as error:
            found = {"error": summary_of(error)}
        well &= "error" not in found
        print(json.dumps({"part": name} | found), flush=True)
    return well


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pack", action="store_true")
    parser.add_argument("--data")
    parser.add_argument("--vectors")
    parser.add_argument("--preset", default="qanet_original")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--seconds", type=float, default=40, help="the most for timing an epoch")
    options = parser.parse_args()
    if options.pack:
        pack(options.folder, options.data, options.vectors)
    elif not (options.folder / FACTS).is_file():
        raise UserError(f"{options.folder} has no {FACTS}. Make it with --pack.")
    else:
        resolve(settings := {"preset": options.preset} | parse_assignments(options.set))
        sys.exit(0 if check(options.folder, settings, options.seconds) else 1)


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        sys.exit(str(error))
