"""Speed of presets on real lengths, as a Markdown table. On a machine with a GPU it measures that.

    python benchmarks/speed.py [PRESET]... [--data SRC] [--vectors SRC] [--threads N] [--together N]
        [--set KEY=VALUE]...

Each preset runs in a process of its own, between two measurements of the machine's matrix-product rate. With
--together, so many processes share the device, and the speeds are their totals.
"""

import argparse
import json
import subprocess
import sys
import time

import torch

from qa.device import compute_type, dedicate_process, default_device
from qa.resolve import load_config
from qa.settings import parse_assignments

PRESETS = ["bidaf", "qanet_layer_dropout", "bidaf_fast", "qanet_fast"]
TRAINING_PASSES = 3  # the backward pass has two products for each of the forward's


def product_rate(device: torch.device, precision: str, seconds: float = 1.0) -> float:
    """FLOP/s of square matrix products, at the precision that training uses."""
    size = 8192 if device.type == "cuda" else 1024
    matrix = torch.randn(size, size, device=device, dtype=compute_type(precision, device))
    (matrix @ matrix)[0, 0].item()
    count, began = 0, time.perf_counter()
    while time.perf_counter() - began < seconds:
        (matrix @ matrix)[0, 0].item()
        count += 1
    return 2 * size**3 * count / (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="*", default=PRESETS)
    for flag in ("data", "vectors", "threads"):
        parser.add_argument(f"--{flag}")
    parser.add_argument("--together", type=int, default=1)
    parser.add_argument("--set", action="append", default=[])
    options = vars(parser.parse_args())
    presets, together, assignments = (options.pop(name) for name in ("presets", "together", "set"))
    flags = [word for name, value in options.items() if value for word in (f"--{name}", value)]
    flags += [word for each in assignments for word in ("--set", each)]
    dedicate_process(int(options["threads"] or 0))
    print("| Preset | Training, ex./s | Inference, ex./s | Latency, ms | Peak MB | GFLOP/s | Of the product rate |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for preset in presets:
        precision = load_config(preset, parse_assignments(assignments)).precision
        before = product_rate(default_device(), precision)
        command = [sys.executable, "-m", "qa", "bench", preset, "--json", *flags]
        processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(together)]
        results = [json.loads(process.communicate()[0]) for process in processes]
        totals = {name: sum(each[name] for each in results) for name in ("train_examples_per_s", "eval_examples_per_s")}
        found = results[0] | totals
        rate = (before + product_rate(default_device(), precision)) / 2
        achieved = TRAINING_PASSES * found["flops_per_example"] * found["train_examples_per_s"]
        print(
            f"| `{preset}` | {found['train_examples_per_s']:,.1f} | {found['eval_examples_per_s']:,.0f} "
            f"| {found['latency_ms']:.1f} | {found['peak_memory_mb']:,.0f} | {achieved / 1e9:,.0f} "
            f"| {achieved / rate:.0%} of {rate / 1e9:,.0f} |",
            flush=True,
        )
    print(f"\n{found['device']}; data {found['data']}; vectors {found['vectors']}; torch {torch.__version__}")


if __name__ == "__main__":
    main()
